/* Found last. The bundled clang has no OpenMP, so this leads to the system's.
 * Its whole directory cannot go on the search path, where it would shadow the bundled stdatomic.h. */
#if __has_include("/usr/lib/llvm-22/lib/clang/22/include/omp.h")
#include "/usr/lib/llvm-22/lib/clang/22/include/omp.h"
#elif __has_include("/usr/lib/clang/22/include/omp.h")
#include "/usr/lib/clang/22/include/omp.h"
#else
#error "-fopenmp needs LLVM's OpenMP library: install libomp-22-dev or libomp-devel"
#endif
