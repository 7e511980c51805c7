// Gives one kernel instance the C interface that executor.py loads.
#pragma once

namespace emulator {

template <class T> constexpr char kind_of = __is_class(T) || __is_union(T) ? 's' : 'i';
template <class T> constexpr char kind_of<T*> = 'p';
template <> constexpr char kind_of<float> = 'f';
template <> constexpr char kind_of<double> = 'f';

struct Description {
  int max_threads;
  int parameter_count;
  int parameter_sizes[64];
  char parameter_kinds[64];
};

template <class... Parameters>
constexpr Description describe(void (*)(Parameters...), int max_threads) {
  return {max_threads, sizeof...(Parameters), {sizeof(Parameters)...}, {kind_of<Parameters>...}};
}

template <class... Parameters>
constexpr unsigned count_parameters(void (*)(Parameters...)) {
  return sizeof...(Parameters);
}

template <class T> struct __attribute__((packed)) Unaligned { T value; };

template <unsigned... Index> struct Indices {};
template <unsigned Count> using IndicesUpTo = Indices<__integer_pack(Count)...>;

// Not instrumented: the arguments lie in host memory until they are copied to the fiber's stack.
template <class... Parameters, unsigned... Index>
__attribute__((noipa, no_sanitize("thread"))) void call(
    void (*kernel)(Parameters...), const void* const* arguments, Indices<Index...>) {
  kernel(static_cast<const Unaligned<Parameters>*>(arguments[Index])->value...);
}

}  // namespace emulator

#define EMULATOR_FIRST(first, ...) first

#define EMULATOR_EXPORT(max_threads, ...)                                                      \
  extern "C" __attribute__((visibility("default"))) const emulator::Description description =  \
      emulator::describe(&__VA_ARGS__, max_threads);                                           \
  extern "C" __attribute__((visibility("default"))) void entry(const void* const* arguments) { \
    constexpr unsigned arity = emulator::count_parameters(&__VA_ARGS__);                       \
    emulator::call(&__VA_ARGS__, arguments, emulator::IndicesUpTo<arity>{});                   \
  }
