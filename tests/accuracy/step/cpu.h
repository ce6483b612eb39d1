/* What the stepper needs to know about the processor that it is built for. */
#ifndef TESTS_ACCURACY_STEP_CPU_H
#define TESTS_ACCURACY_STEP_CPU_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/user.h>

#define SAMPLED_REGISTER_LIMIT 33

enum operation {
	OPERATION_OTHER,
	OPERATION_CALL,
	OPERATION_RETURN,
	OPERATION_INDIRECT_JUMP,
	OPERATION_SYSTEM_CALL,
	OPERATION_EXCLUSIVE, /* a step would break the pair of a load and a store */
};

struct cpu {
	pid_t tid;
	struct user_regs_struct registers;
	uint64_t pc, sp;
	uint64_t exclusive_value;
};

/* A place that a thread will come back to. */
struct continuation {
	uint64_t pc, sp;
	uint64_t slot; /* where pc is kept in memory, or 0 if that isn't known */
	bool interrupted;
};

extern const char cpu_name[];
extern const size_t cpu_red_zone; /* the bytes below SP that unspool-record copies */
extern const uint64_t cpu_sampled_mask;

/* False if the thread has gone. */
bool cpu_refresh(struct cpu *cpu);
uint64_t cpu_peek(const struct cpu *cpu, uint64_t address);
/* Without a signature. */
uint64_t cpu_peek_code_address(const struct cpu *cpu, uint64_t address);
enum operation cpu_next_operation(const struct cpu *cpu);
/* Fills in the registers of cpu_sampled_mask, in perf's order. */
void cpu_sample(const struct cpu *cpu, uint64_t values[SAMPLED_REGISTER_LIMIT]);

/* At the first instruction of a function or a signal handler: where it will return to. */
struct continuation cpu_return(const struct cpu *cpu);
/* At the first instruction of a function: where its caller may keep its own return address. */
uint64_t cpu_slot_of_caller(const struct cpu *cpu);
/* At the first instruction of a signal handler: what was interrupted. */
struct continuation cpu_interrupted(const struct cpu *cpu);
/* Whether a jump that ends here has abandoned the call. */
bool cpu_has_left(const struct cpu *cpu, const struct continuation *call);
/* For OPERATION_EXCLUSIVE. True if it has carried the instruction out, so no step is needed. */
bool cpu_emulate(struct cpu *cpu);

#endif
