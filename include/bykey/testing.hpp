// The test kit, on Catch2 v3. Link to bykey::testing.
#pragma once

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_exception.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <bykey/testing/custom_type.hpp>
#include <bykey/testing/generators.hpp>
#include <bykey/testing/kernel_checks.hpp>
#include <bykey/testing/limited_memory.hpp>
#include <bykey/testing/matchers.hpp>
#include <bykey/testing/printing.hpp>
#include <bykey/testing/seeds.hpp>
#include <bykey/testing/streams.hpp>
#include <bykey/testing/test_case.hpp>
#include <bykey/testing/type_list.hpp>
