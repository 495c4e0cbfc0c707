# A project outside bykey that uses the installed bykey::mpi.
cmake_minimum_required(VERSION 3.25)
project(mpi_consumer LANGUAGES CXX)

find_package(bykey 0.1 REQUIRED COMPONENTS mpi)

add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE bykey::mpi)
