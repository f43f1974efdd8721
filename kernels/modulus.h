/* For the norms of rcond, a complex number's modulus counts as the larger of its larger part and this blend
 * of its parts. That is within 2.3%, needs no square root, and cannot underflow. */
#ifndef MGS_KERNELS_MODULUS_H
#define MGS_KERNELS_MODULUS_H

#define MGS_MODULUS_OF_LARGER 0.8984375f
#define MGS_MODULUS_OF_SMALLER 0.484375f

#endif
