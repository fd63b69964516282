// For Windows, this has `catchswitch`, `catchpad`, `cleanuppad` and bundles.
struct Guard {
  ~Guard();
};
void risky(int);

int attempt(int n) {
  try {
    Guard guard;
    for (int i = 0; i < n; i++) risky(i);
  } catch (int code) {
    risky(code);
    return code;
  } catch (...) {
  }
  return 0;
}
