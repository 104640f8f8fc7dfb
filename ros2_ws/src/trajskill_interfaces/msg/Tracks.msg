# Point tracks, as in tracks.npz. Empty means none.
uint32 width
uint32 height
float64[] time  # T seconds
int32[] move  # N
float32[] xy  # T x N x 2 pixels
bool[] visible  # T x N
