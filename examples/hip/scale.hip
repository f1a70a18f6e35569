// A small HIP module to take apart and patch. It declares the little that it needs of HIP's headers, so
// clang compiles it without ROCm:
//
//   clang-22 -x hip --offload-arch=gfx942 -nogpuinc -nogpulib -O2 -fPIC -c scale.hip

#ifndef KERNEL
#define KERNEL scale
#endif

struct dim3 {
    unsigned x, y, z;
};

extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, struct ihipStream_t *);

__attribute__((global)) void KERNEL(float *data, float factor) {
    data[__builtin_amdgcn_workitem_id_x()] *= factor;
}
