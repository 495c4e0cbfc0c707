// All of bykey.
#pragma once

#include <bykey/copy.hpp>
#include <bykey/core/operators.hpp>
#include <bykey/cpu/parallel.hpp>
#include <bykey/for_each_index.hpp>
#include <bykey/group_accumulator.hpp>
#include <bykey/group_by.hpp>
#include <bykey/hash_map.hpp>
#include <bykey/hash_set.hpp>
#include <bykey/join.hpp>
#include <bykey/key_index.hpp>
#include <bykey/multimap.hpp>
#include <bykey/reduce.hpp>
#include <bykey/runs.hpp>
#include <bykey/runtime/binned_heap.hpp>
#include <bykey/runtime/column.hpp>
#include <bykey/runtime/dispatcher.hpp>
#include <bykey/runtime/into.hpp>
#include <bykey/runtime/memory_resource.hpp>
#include <bykey/runtime/pending.hpp>
#include <bykey/runtime/trace.hpp>
#include <bykey/runtime/vector.hpp>
#include <bykey/scan.hpp>
#include <bykey/sort.hpp>
#include <bykey/transform.hpp>
#include <bykey/unique.hpp>
