# The target `tidy` runs BYKEY_CLANG_TIDY on every source file of every target, and again only on
# those that changed. It does not use compile_commands.json, since clang cannot read nvcc's flags.

function(bykey_tidy_source target source)
  cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE name)
  set(stamp ${PROJECT_BINARY_DIR}/tidy/${target}/${name}.passed)
  cmake_path(GET stamp PARENT_PATH stamp_folder)
  file(MAKE_DIRECTORY ${stamp_folder})

  set(includes $<TARGET_PROPERTY:${target},INCLUDE_DIRECTORIES>)
  set(defines $<FILTER:$<TARGET_PROPERTY:${target},COMPILE_DEFINITIONS>,INCLUDE,.>)
  # A folder named by both -isystem and -I counts as a system folder, whose headers go unchecked.
  list(TRANSFORM CMAKE_PREFIX_PATH REPLACE "(.+)" "-isystem\\1/include" OUTPUT_VARIABLE flags)
  list(APPEND flags -std=c++20 -Wall -Wextra
    "-I$<JOIN:${includes},$<SEMICOLON>-I>"
    "$<$<BOOL:${defines}>:-D$<JOIN:${defines},$<SEMICOLON>-D>>")
  get_property(system_folders TARGET ${target} PROPERTY BYKEY_SYSTEM_INCLUDES)
  list(APPEND system_folders ${MPI_CXX_INCLUDE_DIRS})
  list(TRANSFORM system_folders PREPEND -isystem)
  list(APPEND flags ${system_folders})
  foreach(folder IN LISTS CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES)
    list(APPEND flags -isystem${folder} -isystem${folder}/cccl)
  endforeach()
  if(BYKEY_CUDA AND source MATCHES "\\.cu$")
    list(APPEND flags -x cuda --cuda-host-only --cuda-gpu-arch=sm_90 -Wno-unknown-cuda-version
      --cuda-path=${CMAKE_CUDA_COMPILER_TOOLKIT_ROOT}
      -include ${PROJECT_SOURCE_DIR}/cmake/tidy_cuda.cuh)
  else()
    list(APPEND flags -x c++)
  endif()

  add_custom_command(OUTPUT ${stamp}
    COMMAND ${BYKEY_CLANG_TIDY} --quiet ${source} -- "${flags}"
            -Wp,-dependency-file,${stamp}.d,-MT,passed
    COMMAND ${CMAKE_COMMAND} -E touch ${stamp}
    DEPENDS ${source} ${PROJECT_SOURCE_DIR}/.clang-tidy
    DEPFILE ${stamp}.d
    COMMENT "clang-tidy ${name}"
    COMMAND_EXPAND_LISTS VERBATIM)
  target_sources(tidy PRIVATE ${stamp})
endfunction()

function(bykey_tidy_folder folder)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  list(FILTER targets EXCLUDE REGEX ^nanobind)
  foreach(target IN LISTS targets)
    get_target_property(sources ${target} SOURCES)
    list(FILTER sources INCLUDE REGEX "\\.(cpp|cu)$")
    foreach(source IN LISTS sources)
      cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${folder})
      cmake_path(IS_PREFIX PROJECT_BINARY_DIR ${source} generated)
      if(NOT generated)
        bykey_tidy_source(${target} ${source})
      endif()
    endforeach()
  endforeach()
  get_directory_property(children DIRECTORY ${folder} SUBDIRECTORIES)
  foreach(child IN LISTS children)
    bykey_tidy_folder(${child})
  endforeach()
endfunction()

add_custom_target(tidy)
bykey_tidy_folder(${PROJECT_SOURCE_DIR})
