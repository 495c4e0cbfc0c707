# A project outside bykey that tests its own code with the installed kit.
cmake_minimum_required(VERSION 3.25)
project(kit_consumer LANGUAGES CXX)

find_package(bykey 0.1 REQUIRED COMPONENTS testing)

add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE bykey::testing Catch2::Catch2WithMain)
