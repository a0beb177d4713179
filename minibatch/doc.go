// Package minibatch learns a map from a drifting source onto a target, one
// small transport problem at a time.
//
// It is a pure state machine: it reads no clock, does no I/O and starts no
// goroutine. Time is the number of rows that the whole fleet has admitted.
//
//	target rows ─► Reference ───────────────┐
//	source rows ─► Learner ─► Summary ─► Refit ─► Guide ─► Model
//	                  ▲                     ▲       │
//	                  └─────────────────────┴───────┘
//
// A Learner serves one partition of the source. Refit merges the learners'
// summaries into the next Guide, which holds the model in service and all that
// learners and the next Refit need. A Driver takes them through that cycle, for a
// fleet or in one process, and Fit uses one on two tables.
//
// A refit first judges the new rows (verdict.go). Those of a real event are not
// learned from, and the map is held (hold.go). The others join the pool, and the
// model follows its recipe (refit.go) until a review chooses another (review.go).
// Wide rows are transported in a subspace (subspace.go).
//
// docs/loop.md shows the loop on an example, and docs/development.md explains the choices.
//
// # Stored forms
//
// A reference, a summary and a guide are each stored in a frame. Its parts, by their length in bytes, are:
//
//   - 4: OTSR (reference), OTSS (summary) or OTSG (guide)
//   - 4: the format version, now 1
//   - any: the fields below
//   - 4: CRC-32C of all that comes before
//
// A reader refuses another version by its number, and a wrong checksum, a cut value or trailing bytes by name. It checks
// each length against the bytes that remain before it allocates. Every released version stays readable:
// minibatch/testdata has a fixture of each.
//
// Numbers are little-endian, and values are in the features' raw units.
//
//   - int, hash, float: int64, uint64, float64
//   - flag: one byte, 0 or 1
//   - text: an int length, then the bytes
//   - vector(n): a flag, then n float32 if it is set and n float64 if not. It is set when float32 loses nothing.
//   - matrix(r, c): r of vector(c). In a symmetric matrix each row stops at the diagonal.
//   - rows: an int count, then for each: floats time, priority and weight; flags heldOut and readAhead; a text label,
//     empty for none; a vector(d)
//   - map: an int m of landmarks; the centre, a vector(d + m); the offset, a vector(d); a flag. If it is set, a vector(d)
//     of gains. If not, a matrix(d + m, d) and, when m > 0, the landmarks as a matrix(m, d) and the bandwidths as a
//     vector(d).
//
// A map sends x to ([x, k(x, landmarks)] − centre)·matrix + offset.
//
// A row's time is its number in its partition or in the target; in a guide it is the fleet's clock, which counts source
// rows. Its priority is a random draw: a full sample keeps the rows of lowest priority, after subtracting a credit for
// being recent. weight is the number of rows that it stands for. A heldOut row is never coupled, so a map can be
// validated on it. A readAhead row was read for the warm-up and will be read again.
//
// # Fields
//
// Each value starts with d, the number of features, as an int.
//
// A reference goes on with:
//
//   - seed, half-life, rows seen: hash, float, int
//   - the random sample: rows
//   - up to 8 rows of each class: an int count of classes, then rows for each
//
// The refitter replaces a stored reference's half-life by its own learn.target_half_life, which then governs which rows
// later target rows displace.
//
// A summary goes on with:
//
//   - rows admitted, learned and skipped; the clock that the sums are faded to: 4 ints
//   - epoch: sums merge only with others of the same one: hash
//   - recent rows, then recent labelled rows: each a float (the threshold under which a row's priority must be) and rows
//   - whether sums follow: flag
//   - m; total weight: int, float
//   - means of the inputs and of the goals: vector(d + m), vector(d)
//   - centred products, inputs by inputs and inputs by goals: symmetric matrix(d + m, d + m), matrix(d + m, d)
//
// A guide goes on with:
//
//   - the clock; the clock at the epoch's start; target rows at the last review; the clock at the last abrupt change and
//     at the last review; labelled rows since that review; refusals in a row: 7 ints
//   - epoch; the settings at the last review: 2 hashes
//   - the model's gap at the last review: float
//   - rows taken in from each partition: an int count, then pairs of ints
//   - the pool, then the labelled rows: rows, rows
//   - the source's weight, means and variances: float, 2 of vector(d)
//   - the outlier fence: centres and radii: a flag, then 2 of vector(d) if it is set
//   - the prior: map
//   - the recipe: prior, pull, shrinkage of a supervised map's classifier or 0, whether the class mix is estimated: text,
//     2 floats, flag
//   - why it was chosen; the source's means: text, vector(d)
//   - the model: map
//
// The hash of the settings covers all but the seed. The first release leaves out split_rows, both half-lives, epsilon,
// mass, lambda_gamma and steps. The two hashes are equal while those are at their defaults. Otherwise there is one extra
// review whenever the refitter's role passes between that release and a later one.
//
// A label over 200 bytes is cut, and ends in a hash of the whole.
//
// # Sections
//
// What a guide has gained since the first release is in tagged sections. They make a frame of their own, which starts
// with OTSX and comes before the guide's. Its fields are the int length of what follows, an int count, and for each
// section its tag and its content, both as text. A reader skips a tag that it does not know, and bytes past the fields
// that it knows. A guide with no sections has no such frame.
//
//   - usual: the usual imbalance, a float
//   - hold: the clock when the hold began, a float; flags ambiguous and tracking; a sample of its rows; a flag and, if it
//     is set, the drift followed since, as a diagonal map of standardised rows
//   - levels: 4 of vector(d): each feature's steady level and scale, its latest level, and the clock when it was named or
//     0
//   - markers: an int count, then for each an int feature and floats for the value and its share
//   - late: the clock at the last abrupt change, a float; an int count, then for each an int partition and the int number
//     of its late labels that are taken in; then for each labelled row 8 bytes, the hash of its id and values if its
//     label came late, or 0
//   - service: two floats, the fading sums of the labelled rows' excess loss and of its square; then twice a flag and, if
//     it is set, a model: the steered one, and the fallback
//   - subspace: for the model and then the steered one, a flag and, if it is set, an int k, u as a matrix(d, k) and v as
//     a matrix(k, d). That map is stored with gains, and (x − centre)·u·v is added to it. It comes after service
//
// A reference has such a frame only if its rows have keys. Its one section, keys, has a text for each row of the random
// sample. A summary has one only if it has had late labels or has sums in a subspace. Its section late has the labels'
// int count, a sample of those that no guide has taken in, and for each its int number and that hash. Its section
// subspace has an int k and then the sums, from the total weight on, with k in place of d + m. Their inputs are (x −
// centre)·u, and their goals are less the prior's image of x.
//
// The first release refuses bytes around a guide or a summary. So in the state topic the frame of sections is in the
// envelope, as base64 under sections, and that release ignores it. While one of its workers refits, the sections are
// lost: no map is held or steered, and late labels wait.
package minibatch
