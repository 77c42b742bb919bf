/* Gives a Go program its own clock. Go calls Linux's vDSO itself, so no library can come between.
 *
 * While the program is stopped at its exec, a stub is written over the section headers of its
 * vDSO, which nothing reads while it runs, and the symbol for clock_gettime is pointed at the stub.
 * Go's waits are all relative, so they need nothing more. */
#include "vdso.h"

#if defined(__linux__) && defined(__x86_64__)
#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#define QUOTED(text) #text
#define TEXT_OF(macro) QUOTED(macro)

/* own_now of preload/clock.c, as clock_gettime. It ends with the two addresses that it needs. */
__asm__(".pushsection .rodata\n"
        ".balign 16\n"
        "stub_start:\n"
        "    cmp $1, %edi\n" /* CLOCK_MONOTONIC */
        "    je 1f\n"
        "    jmp *stub_real_function(%rip)\n"
        "1:  push %rbx\n"
        "    push %r12\n"
        "    push %r13\n"
        "    mov %rsi, %rbx\n"
        "    mov stub_own_clock(%rip), %r12\n"
        "2:  mov (%r12), %r13\n" /* read the real clock, until the offset has held still */
        "    mov $1, %edi\n"
        "    mov %rbx, %rsi\n"
        "    call *stub_real_function(%rip)\n"
        "    cmp (%r12), %r13\n"
        "    jne 2b\n"
        "    imul $1000000000, (%rbx), %rcx\n"
        "    add 8(%rbx), %rcx\n"
        "    sub %r13, %rcx\n"
        "    cmpl $0, 32(%r12)\n" /* check it, if there is just one process and a check is due */
        "    je 5f\n"
        "    cmpl $0, 36(%r12)\n"
        "    jne 5f\n"
        "    cmp 24(%r12), %rcx\n"
        "    jl 5f\n"
        "    mov %rcx, %r8\n"
        "    mov $" TEXT_OF(CLOCK_PROCESS_CPUTIME_ID) ", %edi\n"
        "    mov %rbx, %rsi\n"
        "    mov $" TEXT_OF(SYS_clock_gettime) ", %eax\n"
        "    syscall\n"
        "    imul $1000000000, (%rbx), %rcx\n"
        "    add 8(%rbx), %rcx\n"
        "    add 16(%r12), %rcx\n"
        "    cmp %r8, %rcx\n" /* keep the earlier time, and raise the offset by the rest */
        "    cmovg %r8, %rcx\n"
        "    sub %rcx, %r8\n"
        "    add %r13, %r8\n"
        "    mov %r13, %rax\n"
        "    lock cmpxchg %r8, (%r12)\n"
        "    jne 2b\n"
        "    lea " TEXT_OF(CHECK_EVERY) "(%rcx), %rax\n"
        "    mov %rax, 24(%r12)\n"
        "5:  mov 8(%r12), %rax\n"
        "3:  cmp %rax, %rcx\n" /* raise `latest` to it, or else use `latest` */
        "    jle 4f\n"
        "    lock cmpxchg %rcx, 8(%r12)\n"
        "    jne 3b\n"
        "    mov %rcx, %rax\n"
        "4:  xor %edx, %edx\n"
        "    mov $1000000000, %ecx\n"
        "    div %rcx\n"
        "    mov %rax, (%rbx)\n"
        "    mov %rdx, 8(%rbx)\n"
        "    xor %eax, %eax\n"
        "    pop %r13\n"
        "    pop %r12\n"
        "    pop %rbx\n"
        "    ret\n"
        ".balign 8\n"
        "stub_real_function: .quad 0\n"
        "stub_own_clock: .quad 0\n"
        ".popsection\n");
extern const char stub_start[], stub_real_function[];

enum {
    MOST_AUXILIARY_ENTRIES = 64,
    /* The end of CLOCK_VARIABLE's value, which is filler, and the program's last variable. */
    FILLER_SIZE = sizeof(struct own_clock) + _Alignof(struct own_clock),
    FILLER = '_',
};

static uint64_t auxiliary_value(pid_t pid, uint64_t type) {
    char path[PROC_PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%d/auxv", (int)pid);
    Elf64_auxv_t entries[MOST_AUXILIARY_ENTRIES] = {0};
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool was_read = read(fd, entries, sizeof entries) > 0;
    close(fd);
    for (int i = 0; was_read && i < MOST_AUXILIARY_ENTRIES; i++) {
        if (entries[i].a_type == type) {
            return entries[i].a_un.a_val;
        }
    }
    return 0;
}

/* In the launcher's own vDSO, which is the same file as the program's. */
static const Elf64_Sym *clock_symbol(const char *image) {
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)image;
    const Elf64_Shdr *sections = (const Elf64_Shdr *)(image + header->e_shoff);
    for (int i = 0; i < header->e_shnum; i++) {
        if (sections[i].sh_type != SHT_DYNSYM) {
            continue;
        }
        const Elf64_Sym *symbols = (const Elf64_Sym *)(image + sections[i].sh_offset);
        const char *names = image + sections[sections[i].sh_link].sh_offset;
        for (size_t s = 0; s < sections[i].sh_size / sizeof *symbols; s++) {
            if (strcmp(names + symbols[s].st_name, "__vdso_clock_gettime") == 0) {
                return &symbols[s];
            }
        }
    }
    return NULL;
}

static bool write_at(int memory, uint64_t address, const void *data, size_t size) {
    return pwrite(memory, data, size, address) == (ssize_t)size;
}

/* The vDSO cannot be written by the program, so its clock is kept in its environment. Linux puts
 * that just below the program's name. Returns 0 if the filler is not there. */
static uint64_t room_for_the_clock(pid_t pid, int memory) {
    uint64_t filler = auxiliary_value(pid, AT_EXECFN) - 1 - FILLER_SIZE;
    char found[FILLER_SIZE + 1] = "";
    if (pread(memory, found, FILLER_SIZE, filler) != FILLER_SIZE) {
        return 0;
    }
    if (strspn(found, (char[]){FILLER, '\0'}) != FILLER_SIZE) {
        return 0;
    }
    uint64_t alignment = _Alignof(struct own_clock);
    return (filler + alignment - 1) / alignment * alignment;
}

/* Installs the stub in a program that is stopped at its exec, through its open /proc/PID/mem.
 * Returns the address of its struct own_clock, or 0 if it keeps the real clock. */
uint64_t vdso_install(pid_t pid, int memory) {
    const char *image = (const char *)getauxval(AT_SYSINFO_EHDR);
    uint64_t base = auxiliary_value(pid, AT_SYSINFO_EHDR);
    uint64_t own_clock = room_for_the_clock(pid, memory);
    if (!image || !base || !own_clock) {
        return 0;
    }
    Elf64_Ehdr header;
    bool is_same_vdso = pread(memory, &header, sizeof header, base) == sizeof header &&
                        memcmp(&header, image, sizeof header) == 0;
    const Elf64_Sym *symbol = clock_symbol(image);
    if (!is_same_vdso || !symbol) {
        return 0;
    }
    size_t code_size = stub_real_function - stub_start;
    uint64_t addresses[] = {base + symbol->st_value, own_clock};
    if (code_size + sizeof addresses > header.e_shnum * sizeof(Elf64_Shdr)) {
        return 0;
    }
    uint64_t stub = header.e_shoff;
    uint64_t symbol_value = base + ((const char *)&symbol->st_value - image);
    struct own_clock fresh = {0};
    bool is_installed = write_at(memory, own_clock, &fresh, sizeof fresh) &&
                        write_at(memory, base + stub, stub_start, code_size) &&
                        write_at(memory, base + stub + code_size, addresses, sizeof addresses) &&
                        write_at(memory, symbol_value, &stub, sizeof stub);
    return is_installed ? own_clock : 0;
}
#else
uint64_t vdso_install(pid_t pid, int memory) {
    (void)pid;
    (void)memory;
    return 0;
}
#endif
