/* A stand-in libnvrtc, which a test steers through files, since it may run in another process. */
#ifndef MGS_TESTS_FAKE_NVRTC_H
#define MGS_TESTS_FAKE_NVRTC_H

/* Until this names a folder, the library cannot be used. Each compilation then adds its process's number as a
 * line to the file "started" there, and waits for the file "image", which is its result. An empty one is a
 * syntax error. */
void fake_nvrtc_use(const char *folder);

#endif
