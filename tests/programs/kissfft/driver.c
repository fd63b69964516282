// Transforms whose lengths call for each kind of butterfly, of real input, and in two dimensions.
#include <kiss_fftnd.h>
#include <kiss_fftr.h>

#include "harness.h"

enum { POINTS = 32 * KB, PASSES = 6 };

static kiss_fft_cpx spectra[POINTS];

static kiss_fft_cpx *signal(void) {
  memset(spectra, 0, sizeof spectra);
  return (kiss_fft_cpx *)random_floats(2 * POINTS);
}

static void time_complex(int length, int passes) {
  kiss_fft_cpx *input = signal();
  kiss_fft_cfg plan = kiss_fft_alloc(length, 0, NULL, NULL);
  TIMED for (int pass = 0; pass < passes; pass++)
    for (int at = 0; at + length <= POINTS; at += length) kiss_fft(plan, input + at, spectra + at);
  emit(spectra, sizeof spectra);
}

void operations(void) {
  OPERATION("complex-2048") time_complex(2048, PASSES);
  OPERATION("complex-900") time_complex(4 * 3 * 3 * 5 * 5, PASSES);
  OPERATION("complex-1001") time_complex(7 * 11 * 13, 1);
  OPERATION("real-and-back") {
    enum { LENGTH = 1024 };
    static float restored[POINTS];
    float *input = (float *)signal();
    kiss_fftr_cfg forward = kiss_fftr_alloc(LENGTH, 0, NULL, NULL), back = kiss_fftr_alloc(LENGTH, 1, NULL, NULL);
    TIMED for (int pass = 0; pass < PASSES; pass++)
      for (int at = 0; at < POINTS; at += LENGTH) {
        kiss_fftr(forward, input + at, spectra + at);
        kiss_fftri(back, spectra + at, restored + at);
      }
    emit(spectra, sizeof spectra), emit(restored, sizeof restored);
  }
  OPERATION("two-dimensions") {
    kiss_fft_cpx *input = signal();
    kiss_fftnd_cfg plan = kiss_fftnd_alloc((int[]){128, POINTS / 128}, 2, 0, NULL, NULL);
    TIMED for (int pass = 0; pass < PASSES / 2; pass++) kiss_fftnd(plan, input, spectra);
    emit(spectra, sizeof spectra);
  }
}
