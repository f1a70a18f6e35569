// Stands in for the registration functions of the HIP runtime, on a machine with no GPU. It saves each
// bundle that a module hands it as registered-0.bin, registered-1.bin and so on.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct registration {
    uint32_t magic, version;
    const unsigned char *bundle;
};

static uint64_t number(const unsigned char *at, size_t size) {
    uint64_t value = 0;
    memcpy(&value, at, size);
    return value;
}

static uint64_t bundle_size(const unsigned char *bundle) {
    if (!memcmp(bundle, "CCOB", 4))
        return number(bundle + 8, number(bundle + 4, 2) == 2 ? 4 : 8);
    if (memcmp(bundle, "__CLANG_OFFLOAD_BUNDLE__", 24))
        abort();
    uint64_t size = 0;
    const unsigned char *entry = bundle + 32;
    for (uint64_t left = number(bundle + 24, 8); left; left--) {
        uint64_t end = number(entry, 8) + number(entry + 8, 8);
        size = end > size ? end : size;
        entry += 24 + number(entry + 16, 8);
    }
    return size;
}

void *__hipRegisterFatBinary(const struct registration *module) {
    static int count;
    char name[32];
    snprintf(name, sizeof name, "registered-%d.bin", count++);
    uint64_t size = bundle_size(module->bundle);
    FILE *file = fopen(name, "wb");
    if (!file || fwrite(module->bundle, 1, size, file) != size || fclose(file))
        abort();
    printf("%s: %llu bytes\n", name, (unsigned long long)size);
    return (void *)module;
}

void __hipRegisterFunction(void) {}
void __hipUnregisterFatBinary(void) {}
void __hipPopCallConfiguration(void) {}
void hipLaunchKernel(void) {}
