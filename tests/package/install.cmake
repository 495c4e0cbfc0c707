# Installs BUILD, moves the result to PREFIX, and checks that it needs nothing under SOURCE.
cmake_minimum_required(VERSION 3.25)

file(REMOVE_RECURSE ${PREFIX})
execute_process(COMMAND ${CMAKE_COMMAND} --install ${BUILD} --prefix ${PREFIX}.first
  OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
file(RENAME ${PREFIX}.first ${PREFIX})

function(expect_no_source_path file text)
  string(REPLACE ${PREFIX} "" outside "${text}")
  string(FIND "${outside}" ${SOURCE}/ position)
  if(position GREATER_EQUAL 0)
    message(FATAL_ERROR "${file} refers to ${SOURCE}:\n${text}")
  endif()
endfunction()

file(GLOB_RECURSE scripts ${PREFIX}/*.cmake)
foreach(script IN LISTS scripts)
  file(READ ${script} text)
  expect_no_source_path(${script} "${text}")
endforeach()

if(BUNDLED)
  file(GLOB_RECURSE library ${PREFIX}/libbykey.so)
  execute_process(COMMAND ldd ${library} OUTPUT_VARIABLE loaded COMMAND_ERROR_IS_FATAL ANY)
  expect_no_source_path(${library} "${loaded}")
endif()
