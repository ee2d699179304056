# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2034
# QEMU's arguments for what the card tests expect: a 64-bit and a 32-bit card, and two NUMA nodes.

edus="-device edu,addr=10.0,dma_mask=0xffffffffffffffff -device edu,addr=11.0,dma_mask=0xffffffff"
two_nodes="-smp 2,sockets=2
    -object memory-backend-ram,id=m0,size=4G -numa node,memdev=m0,cpus=0
    -object memory-backend-ram,id=m1,size=4G -numa node,memdev=m1,cpus=1
    -device pxb-pcie,id=far,bus_nr=128,numa_node=1,bus=pcie.0 -device pcie-root-port,bus=far"
two_nodes=${two_nodes//$'\n'/}
