// Without the CUDA toolkit there is no custom_test.cu, and g++ compiles its cases.
#if !BYKEY_HAS_CUDA
#include "custom_cases.hpp"
#endif
