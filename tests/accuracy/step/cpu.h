/* What the stepper needs to know about the processor that it is built for. Each has a file in
 * cpus/. */
#ifndef TESTS_ACCURACY_STEP_CPU_H
#define TESTS_ACCURACY_STEP_CPU_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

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
	pid_t pid, tid;
	unsigned long registers[34]; /* as NT_PRSTATUS has them */
	unsigned long pc, sp;
	enum operation next;		/* of the instruction at the pc */
	unsigned long last_pc, last_sp; /* before the last step */
	uint64_t exclusive_value;
};

/* A place that a thread will come back to. */
struct continuation {
	unsigned long pc, sp;
	unsigned long slot; /* where pc is kept in memory, or 0 if that isn't known */
	bool interrupted;
};

extern const char cpu_name[];
extern const size_t cpu_red_zone; /* the bytes below SP that unspool-record copies */
extern const uint64_t cpu_sampled_mask;
extern const unsigned long cpu_illegal_word;
extern const unsigned long cpu_address_mask; /* leaves out a signature, or the Thumb bit */

/* False if the thread has gone. */
bool cpu_refresh(struct cpu *cpu);
enum operation cpu_next_operation(const struct cpu *cpu);
/* Fills in the registers of cpu_sampled_mask, in perf's order. */
void cpu_sample(const struct cpu *cpu, uint64_t values[SAMPLED_REGISTER_LIMIT]);

/* At the first instruction of a function or a signal handler: where it will return to. */
struct continuation cpu_return(const struct cpu *cpu);
/* At the first instruction of a function: where its caller may keep its own return address. */
unsigned long cpu_slot_of_caller(const struct cpu *cpu, const struct continuation *caller);
/* At the first instruction of a signal handler: what was interrupted. */
struct continuation cpu_interrupted(const struct cpu *cpu);

/* cpu.c has defaults for the next four. */

/* Whether a jump that ends here has abandoned the call. */
bool cpu_has_left(const struct cpu *cpu, const struct continuation *call);
/* True if it has carried the next instruction out, so no step is needed. */
bool cpu_emulate(struct cpu *cpu);
/* Whether the instruction at an address needs no dump any more. */
typedef bool cpu_knows(unsigned long address);
/* Lets the thread run one instruction, and perhaps on over known ones that don't jump. */
void cpu_step(struct cpu *cpu, int signal, cpu_knows *knows);
/* What the step turned out to do. */
enum operation cpu_operation_done(const struct cpu *cpu, enum operation expected);

/* The rest is the same everywhere. */

bool cpu_get_registers(struct cpu *cpu);
void cpu_set_registers(struct cpu *cpu);
unsigned long cpu_peek(const struct cpu *cpu, unsigned long address);
unsigned long cpu_peek_code_address(const struct cpu *cpu, unsigned long address);
/* Returns how much could be read. */
size_t cpu_read(const struct cpu *cpu, unsigned long address, void *data, size_t size);
/* Any trap clears the exclusive monitor, so the store is done here, if memory is as it was loaded.
 */
void cpu_load_exclusive(struct cpu *cpu, unsigned long address, size_t size);
bool cpu_store_exclusive(const struct cpu *cpu, unsigned long address, uint64_t value, size_t size);

#endif
