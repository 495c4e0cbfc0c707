// For clang-tidy alone: overloads that nvcc has and clang's own CUDA headers lack.
#pragma once
#pragma clang system_header

template <class T>
__attribute__((device)) T __ldcs(const T* from);

template <class T, class Value>
__attribute__((device)) void __stcs(T* to, Value value);
