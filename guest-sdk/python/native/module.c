// Puts the module together.

#include "native.h"

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_cofferdam_native", .m_size = -1};

PyMODINIT_FUNC PyInit__cofferdam_native(void) {
    PyObject *module = PyModule_Create(&definition);
    if (!module) return NULL;
    if (PyModule_AddType(module, &column_type) < 0 || PyModule_AddType(module, &packer_type) < 0 ||
        PyModule_AddFunctions(module, allocator_functions) < 0 ||
        PyModule_AddFunctions(module, collector_functions) < 0 ||
        PyModule_AddFunctions(module, constructor_functions) < 0 ||
        PyModule_AddFunctions(module, packing_functions) < 0 || PyModule_AddFunctions(module, pickle_functions) < 0) {
        Py_CLEAR(module);
    }
    return module;
}
