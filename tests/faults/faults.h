// Failures on demand, for programs that are linked with faults.c. The product has no part in it:
// the linker sends the project's own calls there, and those within other libraries go untouched.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

// Names a file that holds a `struct faults`, through which a test steers another process.
#define FAULTS_VARIABLE "AXFOLD_FAULTS"
// If set, the program is told that it has enough CPUs to spin on.
#define SPIN_VARIABLE "AXFOLD_FAULTS_SPIN"

#define MOCK_GPU_UUID "the mock's UUID"

// All zeros is no fault. A countdown of n makes the n-th such call from now fail.
struct faults {
    _Atomic int64_t allocation_countdown; // of host memory, mmap included
    _Atomic bool stays_short;             // after that one, all allocations fail
    _Atomic int64_t failed_count;         // of calls that were made to fail
    _Atomic int64_t mapping_count;        // that mmap made and munmap has not ended

    _Atomic int64_t gpu_allocation_countdown;
    _Atomic int64_t gpu_poison_countdown; // of copies and launches
    _Atomic bool gpu_hung;                // nothing that is queued ends
    _Atomic bool gpu_poisoned;
    _Atomic bool gpu_taken; // by another process, in exclusive mode
    _Atomic bool gpu_slow;  // to open: it does not until this is cleared
    _Atomic bool gpu_listed;
    _Atomic bool gpu_has_context;
    _Atomic int64_t gpu_pin_count;
    _Atomic int64_t gpu_block_count; // of device memory that is allocated

    // What becomes of the real OpenCL driver's answers.
    _Atomic bool opencl_is_gpu;
    _Atomic bool opencl_is_mock_gpu; // it has that one's UUID
    _Atomic bool opencl_lacks_f64;
    _Atomic bool opencl_lost;
    _Atomic bool opencl_skips_reads;
    _Atomic bool opencl_builds_hang;
    _Atomic bool opencl_builds_fail;
    _Atomic int64_t opencl_source_count; // of programs that were made from source
};

// This process's.
extern struct faults *faults;

// Counts a call, and returns whether it is the one to fail.
bool fault_is_due(_Atomic int64_t *countdown);
