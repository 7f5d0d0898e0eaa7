//! What formulas call in f64: the C library's functions. The references are made of these.

super::math_float::functions!(f64);

super::math_float::inlined! { f64;
    exp(x) = x.exp();
    exp2(x) = x.exp2();
    expm1(x) = x.exp_m1();
    log(x) = x.ln();
    log2(x) = x.log2();
    log10(x) = x.log10();
    log1p(x) = x.ln_1p();
    pow(x, y) = x.powf(y);
    sin(x) = x.sin();
    cos(x) = x.cos();
    tan(x) = x.tan();
    tanh(x) = x.tanh();
    erf(x) = libm::erf(x);
}
