#include "io/convert.h"

#include <math.h>
#include <string.h>

static bool needs_double(mgs_npy_type type) {
    if (type.kind == 'f' || type.kind == 'c')
        return type.bytes == (type.kind == 'c' ? 16 : 8);
    return true;
}

mgs_dtype mgs_convert_promote(mgs_npy_type a, mgs_npy_type b) {
    bool wide = needs_double(a) || needs_double(b);
    if (a.kind == 'c' || b.kind == 'c')
        return wide ? MGS_COMPLEX128 : MGS_COMPLEX64;
    return wide ? MGS_FLOAT64 : MGS_FLOAT32;
}

bool mgs_convert_is_needed(mgs_npy_type from, mgs_dtype to) {
    mgs_npy_type target = mgs_npy_type_of(to);
    return from.swapped || from.kind != target.kind || from.bytes != target.bytes;
}

static uint64_t load_bits(const unsigned char *input, int bytes, bool swapped) {
    uint16_t two;
    uint32_t four;
    uint64_t eight;
    switch (bytes) {
    case 1:
        return *input;
    case 2:
        memcpy(&two, input, sizeof two);
        return swapped ? __builtin_bswap16(two) : two;
    case 4:
        memcpy(&four, input, sizeof four);
        return swapped ? __builtin_bswap32(four) : four;
    default:
        memcpy(&eight, input, sizeof eight);
        return swapped ? __builtin_bswap64(eight) : eight;
    }
}

static double half_value(uint64_t bits) {
    int exponent = (int)(bits >> 10 & 31), fraction = (int)(bits & 1023);
    double size = exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24);
    if (exponent == 31)
        size = fraction ? NAN : INFINITY;
    return bits >> 15 ? -size : size;
}

static double real_value(char kind, int bytes, uint64_t bits) {
    union {
        uint64_t bits;
        double value;
    } wide = {bits};
    union {
        uint32_t bits;
        float value;
    } narrow = {(uint32_t)bits};
    uint64_t sign = UINT64_C(1) << (8 * bytes - 1);
    switch (kind) {
    case 'b':
        return bits != 0;
    case 'u':
        return (double)bits;
    case 'i':
        return (double)(int64_t)((bits ^ sign) - sign);
    default:
        if (bytes == 2)
            return half_value(bits);
        return bytes == 8 ? wide.value : narrow.value;
    }
}

void mgs_convert_elements(mgs_npy_type from, const void *input, int64_t count, mgs_dtype to, void *output) {
    const int input_parts = from.kind == 'c' ? 2 : 1, output_parts = 1 + mgs_dtype_is_complex(to);
    const int part_bytes = from.bytes / input_parts;
    for (int64_t i = 0; i < count; i++) {
        for (int part = 0; part < output_parts; part++) {
            const unsigned char *at = (const unsigned char *)input + (i * input_parts + part) * part_bytes;
            double value = part < input_parts
                               ? real_value(from.kind, part_bytes, load_bits(at, part_bytes, from.swapped))
                               : 0;
            int64_t index = i * output_parts + part;
            if (mgs_dtype_is_double(to))
                ((double *)output)[index] = value;
            else
                ((float *)output)[index] = (float)value; /* exact: promotion never narrows */
        }
    }
}
