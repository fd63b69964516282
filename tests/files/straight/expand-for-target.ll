; vplan opt --target aarch64 --passes 'expand-reductions'

define i32 @odd_lanes(<7 x i32> %v) {
  %r = call i32 @llvm.vector.reduce.add.v7i32(<7 x i32> %v)
  ret i32 %r
}

define float @ordered(float %s, <3 x float> %v) {
  %r = call nnan float @llvm.vector.reduce.fadd.v3f32(float %s, <3 x float> %v)
  ret float %r
}

define float @free(float %s, <4 x float> %v) {
  %r = call reassoc float @llvm.vector.reduce.fmul.v4f32(float %s, <4 x float> %v)
  ret float %r
}

define double @exact_about_nan(<2 x double> %v) {
  %r = call double @llvm.vector.reduce.fmax.v2f64(<2 x double> %v)
  ret double %r
}
