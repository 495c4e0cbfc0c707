// The same function, where nvcc takes it to the GPU.
#include "own_function.cpp"
