// Tables, unique, group-by and join over the ranks of an MPI communicator. Link to bykey::mpi.
#pragma once

#include <bykey/bykey.hpp>
#include <bykey/mpi/communicator.hpp>
#include <bykey/mpi/groups.hpp>
#include <bykey/mpi/sharded_map.hpp>
