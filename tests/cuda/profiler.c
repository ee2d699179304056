/* SPDX-License-Identifier: MIT */
/* What a profiler injects into NVTX: this one writes each range of a domain as "name(...)". */
#include <string.h>

char profiler_log[4096];

#if __has_include(<nvtx3/nvToolsExt.h>)
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

static void note(const char *text) {
    strncat(profiler_log, text, sizeof profiler_log - strlen(profiler_log) - 1);
}

static nvtxDomainHandle_t create_domain(const char *name) {
    return strcmp(name, "gpubuf") == 0 ? (nvtxDomainHandle_t)profiler_log : NULL;
}

static int push(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *range) {
    if (domain != NULL) {
        note(range->message.ascii);
        note("(");
    }
    return 0;
}

static int pop(nvtxDomainHandle_t domain) {
    note(domain != NULL ? ")" : "");
    return 0;
}

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table) {
    const NvtxExportTableCallbacks *callbacks = get_table(NVTX_ETID_CALLBACKS);
    NvtxFunctionTable table = NULL;
    unsigned size = 0;
    callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &table, &size);
    *table[NVTX_CBID_CORE2_DomainCreateA] = (NvtxFunctionPointer)(void (*)(void))create_domain;
    *table[NVTX_CBID_CORE2_DomainRangePushEx] = (NvtxFunctionPointer)(void (*)(void))push;
    *table[NVTX_CBID_CORE2_DomainRangePop] = (NvtxFunctionPointer)(void (*)(void))pop;
    return 1;
}
#endif
