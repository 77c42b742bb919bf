#include <Python.h>

__attribute__((noinline)) static long fib(long n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }

static PyObject *run(PyObject *self, PyObject *unused) {
    static volatile long depth = 12;
    long total = 0, amount =
#include "amount"
        ;
    for (long i = 0; i < amount; i++) total += fib(depth + (total < 0));
    return PyLong_FromLong(total);
}

static PyMethodDef methods[] = {{"run", run, METH_NOARGS, NULL}, {NULL}};
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "extension", NULL, -1, methods};
PyMODINIT_FUNC PyInit_extension(void) { return PyModule_Create(&module); }
