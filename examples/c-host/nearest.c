// Finds each point's nearest other point through Gemcut's C API. It builds as C99 and as C++.
//
//   nearest [DEVICE [PLUGIN]]

#include <stdio.h>
#include <stdlib.h>

#include "gemcut.h"

#define POINTS 4

static void check(gemcut_status status) {
  if (status == GEMCUT_OK) return;
  fprintf(stderr, "error %d: %s\n", (int)status, gemcut_last_error());
  exit(1);
}

int main(int argc, char** argv) {
  const gemcut_device* device;
  const gemcut_op* knn;
  if (argc > 2) check(gemcut_load_plugin(argv[2], NULL));
  check(gemcut_find_device(argc > 1 ? argv[1] : NULL, &device));
  check(gemcut_find_op("knn", &knn));

  // A framework would pass its own DLTensor, and its own stream in place of each NULL below.
  const float coordinates[POINTS][2] = {{0, 0}, {3, 4}, {10, 0}, {10, 1}};
  int64_t shape[] = {POINTS, 2};
  gemcut_tensor points = {NULL, gemcut_device_place(device), 2, {2, 32, 1}, shape, NULL, 0};
  check(gemcut_alloc(device, sizeof coordinates, &points.data));
  check(gemcut_upload(device, points.data, coordinates, sizeof coordinates, NULL));

  // knn(queries, points, k, p=2). The nearest point is the query itself, so ask for two.
  gemcut_value args[3] = {{GEMCUT_VALUE_TENSOR, {&points}}, {GEMCUT_VALUE_TENSOR, {&points}}, {GEMCUT_VALUE_INT, {0}}};
  args[2].as.integer = 2;
  gemcut_plan* plan;
  check(gemcut_plan_create(knn, device, args, 3, NULL, 0, &plan));

  gemcut_tensor outputs[2];
  size_t bytes[2], workspace_bytes = gemcut_plan_workspace(plan);
  void* workspace;
  for (size_t i = 0; i < 2; i++) {
    check(gemcut_plan_output(plan, i, &outputs[i], &bytes[i]));
    check(gemcut_alloc(device, bytes[i], &outputs[i].data));
  }
  check(gemcut_alloc(device, workspace_bytes, &workspace));
  check(gemcut_plan_run(plan, args, 3, outputs, 2, workspace, workspace_bytes, NULL));

  float distances[POINTS][2];
  int64_t indices[POINTS][2];
  check(gemcut_download(device, distances, outputs[0].data, sizeof distances, NULL));
  check(gemcut_download(device, indices, outputs[1].data, sizeof indices, NULL));
  printf("on %s\n", gemcut_device_name(device));
  for (int i = 0; i < POINTS; i++) printf("%d is %g from %d\n", i, distances[i][1], (int)indices[i][1]);

  for (size_t i = 0; i < 2; i++) check(gemcut_free(device, outputs[i].data, bytes[i]));
  check(gemcut_free(device, workspace, workspace_bytes));
  check(gemcut_free(device, points.data, sizeof coordinates));
  gemcut_plan_destroy(plan);
  return 0;
}
