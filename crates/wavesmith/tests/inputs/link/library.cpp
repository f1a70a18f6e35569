// The other half of main.cpp.
template <int N> __attribute__((noinline)) int scaled(int x) {
  static int calls;
  return x * N + calls++;
}

static const int squares[8] = {0, 1, 4, 9, 16, 25, 36, 49};
int offset = 7;

int adjust(int x) { return x + offset; }
__attribute__((visibility("hidden"))) int mix(int x) { return scaled<3>(x) ^ scaled<5>(squares[x & 7]); }
