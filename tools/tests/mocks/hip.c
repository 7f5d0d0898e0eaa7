// A HIP runtime or hiprtc of ROCm 7 that tells which COPY it is. The functions that are not here do nothing.
int hipInit(unsigned flags) { return 1000 + COPY; }
const char* hipGetErrorString(int status) { return "mock"; }
int hipRuntimeGetVersion(int* version) {
  *version = 70051831;
  return 0;
}
int hiprtcVersion(int* major, int* minor) {
  *major = 9;
  *minor = COPY;
  return 0;
}
