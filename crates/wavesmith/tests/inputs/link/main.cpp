// With library.cpp, everything that a linker decides: groups, weak symbols, the GOT, constants and constructors.
template <int N> __attribute__((noinline)) int scaled(int x) {
  static int calls;
  return x * N + calls++;
}

extern int offset;
extern int missing __attribute__((weak));
__attribute__((weak, noinline)) int adjust(int x) { return x; }
__attribute__((visibility("hidden"))) int mix(int);

static const int squares[8] = {0, 1, 4, 9, 16, 25, 36, 49};
int (*steps[2])(int) = {mix, adjust};
int ready;

__attribute__((constructor)) void prepare() { ready = 1; }

extern "C" __attribute__((amdgpu_kernel, visibility("protected"))) void run(int *data, int n) {
  int sum = &missing ? missing : offset;
  for (int i = 0; i < n; i++)
    sum += scaled<3>(data[i]) + squares[i & 7];
  data[0] = steps[n & 1](sum);
}
