// SPDX-License-Identifier: MIT
// What --json prints: one object on one line, in ASCII.
#pragma once

#include "alloc.hpp"
#include "cameras.hpp"
#include "carried.hpp"
#include "doctor.hpp"
#include "list.hpp"
#include "snapshot.hpp"
#include "summary.hpp"
#include "top.hpp"

namespace tool {

void print_json(const Diagnosis &diagnosis);
void print_json(const Listing &listing);
void print_json(const Allocation &allocation);
void print_json(const Survey &survey);
void print_json(const Cameras &cameras);
void print_json(const Summary &summary);
void print_json(const Carried &carried);
void print_json(const Snapshot &snapshot);
void print_json_error(Outcome outcome, const std::string &message);

} // namespace tool
