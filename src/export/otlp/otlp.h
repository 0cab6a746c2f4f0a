// OpenTelemetry's profiles, as of opentelemetry-proto 1.10. The message is both a ProfilesData and
// an ExportProfilesServiceRequest.
#pragma once

#include "analysis/labelled_totals.h"
#include "export/encode/output.h"
#include "export/otlp/attributes.h"

// Takes the attributes of its resources from the environment.
struct error *otlp_write(const struct profile *profile, struct output *out);

// Writes `totals`, whose stacks must be among the profile's own, with a resource for each process.
// `attributes` go on every resource, in place of any that stackline would have set under the same
// key.
void otlp_write_with(const struct profile *profile, struct labelled_totals *totals,
                     const struct attributes *attributes, struct output *out);
