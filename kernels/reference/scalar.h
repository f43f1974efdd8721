/* The scalar arithmetic of docs/numerics.md. Part of typed.h. */

typedef struct {
    REAL part[1 + IS_COMPLEX];
} TYPED(scalar);
#define SCALAR TYPED(scalar)

/* Unlike fmax, this keeps a NaN. */
static REAL TYPED(larger)(REAL a, REAL b) {
    return a > b || isnan(a) ? a : b;
}

static BITS TYPED(bits)(REAL value) {
    BITS bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static REAL TYPED(magnitude)(SCALAR a) {
    return TYPED(larger)(MATH(fabs)(a.part[0]), MATH(fabs)(a.part[IS_COMPLEX]));
}

static REAL TYPED(modulus)(SCALAR a) {
    const REAL re = MATH(fabs)(a.part[0]), im = IS_COMPLEX ? MATH(fabs)(a.part[IS_COMPLEX]) : 0;
    const REAL large = TYPED(larger)(re, im), small = re > im ? im : re;
    return TYPED(larger)(large, MATH(fma)(MGS_MODULUS_OF_SMALLER, small, MGS_MODULUS_OF_LARGER * large));
}

static uint32_t TYPED(leading_bits)(SCALAR a) {
    return (uint32_t)(TYPED(bits)(TYPED(magnitude)(a)) >> (IS_DOUBLE ? 32 : 0));
}

static REAL TYPED(of_leading_bits)(uint32_t leading) {
    const BITS bits = (BITS)leading << (IS_DOUBLE ? 32 : 0);
    REAL value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

#if IS_COMPLEX
static REAL TYPED(absolute)(SCALAR a) {
    return MATH(fabs)(a.part[0]) + MATH(fabs)(a.part[1]);
}

static SCALAR TYPED(product)(SCALAR a, SCALAR r) {
    return (SCALAR){{MATH(fma)(-a.part[1], r.part[1], a.part[0] * r.part[0]),
                     MATH(fma)(a.part[1], r.part[0], a.part[0] * r.part[1])}};
}

static SCALAR TYPED(minus_product)(SCALAR c, SCALAR l, SCALAR u) {
    return (SCALAR){{MATH(fma)(l.part[1], u.part[1], MATH(fma)(-l.part[0], u.part[0], c.part[0])),
                     MATH(fma)(-l.part[1], u.part[0], MATH(fma)(-l.part[0], u.part[1], c.part[1]))}};
}

static SCALAR TYPED(reciprocal)(SCALAR p) {
    /* This power of two brings the larger part into [2, 4), so the squares cannot leave the range. */
    BITS scale_bits = ~TYPED(bits)(TYPED(magnitude)(p)) & EXPONENT_MASK;
    REAL scale;
    memcpy(&scale, &scale_bits, sizeof scale);
    REAL re = p.part[0] * scale, im = p.part[1] * scale;
    REAL inverse_square = 1 / MATH(fma)(re, re, im * im);
    return (SCALAR){{re * inverse_square * scale, -im * inverse_square * scale}};
}
#else
static REAL TYPED(absolute)(SCALAR a) {
    return MATH(fabs)(a.part[0]);
}

static SCALAR TYPED(product)(SCALAR a, SCALAR r) {
    return (SCALAR){{a.part[0] * r.part[0]}};
}

static SCALAR TYPED(minus_product)(SCALAR c, SCALAR l, SCALAR u) {
    return (SCALAR){{MATH(fma)(-l.part[0], u.part[0], c.part[0])}};
}

static SCALAR TYPED(reciprocal)(SCALAR p) {
    return (SCALAR){{1 / p.part[0]}};
}
#endif

static SCALAR TYPED(sum)(SCALAR a, SCALAR b) {
    for (int part = 0; part <= IS_COMPLEX; part++)
        a.part[part] += b.part[part];
    return a;
}

/* -0 becomes +0. */
static SCALAR TYPED(tidy)(SCALAR a) {
    for (int part = 0; part <= IS_COMPLEX; part++)
        a.part[part] += 0;
    return a;
}

static SCALAR TYPED(number)(double re, double im) {
    SCALAR a;
    a.part[IS_COMPLEX] = (REAL)im;
    a.part[0] = (REAL)re;
    return a;
}

static void TYPED(swap)(SCALAR *a, SCALAR *b) {
    SCALAR entry = *a;
    *a = *b;
    *b = entry;
}

static SCALAR TYPED(scaled)(SCALAR a, REAL factor) {
    for (int part = 0; part <= IS_COMPLEX; part++)
        a.part[part] *= factor;
    return a;
}

static SCALAR TYPED(conjugate)(SCALAR a) {
    return TYPED(number)(a.part[0], -a.part[IS_COMPLEX]);
}
