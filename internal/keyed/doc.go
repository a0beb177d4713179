// Package keyed learns a map for each key, such as a device, from that key's rows in
// their order. It has no I/O and no clock. docs/loop.md has an example.
//
// # Recipes
//
// A row is mapped by its key's map as it stands, and then learned from. The key is refitted at 4 rows, 8, 16 and so on to
// 256, and then every 128 rows on its last 256. Each refit tries the map in service, the shared map (which is listed as
// none, since the key then has no map of its own) and these recipes, each from so many rows:
//
//   - identity: 4 rows; The rows are left alone. From 32 rows on, any other map has to do clearly better
//   - offsets: 4; The fleet's usual gains, and offsets that match the mean or put the rows on the nearest part of the
//     target
//   - gains: 16; A gain and an offset for each feature, from its moments. From 64 rows they are matched at the mix of the
//     target that the rows show
//   - transport: 64, and 4 a feature; A matrix, from four rounds of coupling with the target and refitting in closed
//     form. It undoes cross-talk
//   - barycentric: 4; Onto the target's classes, only on evidence
//
// The target is summed up by at most 128 anchors, the centres of small clusters within each class. A row's gap is the
// logarithm of its squared distance to the nearest one, over what is usual there. The map wins under which the rows are
// likeliest: their gaps are small, it does not get that by shrinking them, and it pays for each parameter. The rows may
// cover the target in any mix, at a small cost. A labelled row counts only for its class's anchors.
//
// Transport couples the rows with the anchors by relaxed Sinkhorn steps. The refit gives the rows the covariance of their
// partners and turns them as near to those as it can, since a regression would shrink each cluster. The learn settings of
// the shared map do not apply, except seed and scale.
//
// When a full window changes nothing, the key settles. It drops its rows and only compares their moments with that
// window's, until those move by five standard errors or 16,384 rows have passed.
//
// From 32 rows on, a key that the shared map fits has a copy of it, with the recipe shared. It takes a newer one only if
// its own rows favour that, so no other key can move it.
//
// The exception is a shared map that was fitted to labels, since it has seen those of all keys. Every key then chooses
// again, at its next row or, if it had settled, after 32. It follows that map if its own labels favour it or, where they
// do not decide, if the map puts its rows about as near the target as its own does.
//
// # Borrowing from the fleet
//
// Each key whose map is confirmed adds its mean and its log deviations to a population of about the last 256 keys. A new
// key's gains and offsets are drawn toward the population's mean, by its covariance (empirical Bayes). If the devices
// share a miscalibration and differ in two directions, a few rows then place a new one. If they differ independently in
// every feature, or none has sent 128 rows, there is nothing to borrow but the shared map. One key counts as at most
// three deviations from the rest.
//
// The target's own devices serve as the population while they are more. Each partition has its own.
//
// # Events
//
// A map is confirmed once it has made 128 rows a fair sample of the target. What follows depends on what the key's rows
// do:
//
//   - Stay on the target, but cover part of it, as in a leak: The map is held. Offsets that drift meanwhile are followed,
//     by up to 0.25 deviations a refit and any distance in one feature
//   - Leave the target: A new map must make them a fair sample, as near the target as before. If none does, the map is
//     held
//   - Leave it in part, or as one cluster: A class is new, and the map is held
//   - Have spikes or error codes: Those rows are mapped, and not learned from
//   - Come in runs of one class, or are autocorrelated: The window keeps every second row, down to every 16th, and the
//     rows count as fewer
//
// # The rehearsal
//
// If the target has labels, some of its devices are held out in turn and streamed onto the rest, with their labels
// hidden. A nearest-neighbour and a linear classifier score each recipe. It takes four devices with 64 labelled rows each
// in the target's sample; with fewer, eight periods of the target stand in.
//
//   - The barycentric map clearly beats both no map and the affine recipes: The barycentric map
//   - The affine recipes do harm or, on devices, do not clearly help: No map, unless a key's rows or their mean lie
//     further from the target than its own devices' do
//   - Anything else, or no labels: The affine recipes
//
// Clearly means by two standard errors across the devices for the linear classifier, with no loss for the other. The
// model's notes have the scores, under keys.rehearsal.
//
// # Stored form
//
// The package comment of internal/fleet/changelog has the records of NAME.keys. A key's payload is numbered fields too:
// whole numbers and flags as sint64, rows as packed floats less their origin, and other numbers as packed doubles.
// internal/keyed/testdata/key-1.bin is the fixture.
//
//   - 1 to 3: Rows learned; the position after its last message; when that came
//   - 4: Its map, as package keymap stores it
//   - 5 to 8: How far that moves its rows; whether it is held, and confirmed; the median gap when it was confirmed
//   - 9 to 11: Its count of rows when the population last took it in; the binary logarithm of its window's stride; rows
//     since it settled
//   - 12, 13: The window's origin and rows
//   - 14 to 17: The labelled rows' origin and rows; their labels, as JSON; its count of rows at each
//   - 18, 19: If it has settled, the rows summed; then its last window's means and variances, the sums and squares since,
//     and that window's effective rows
//   - 20 to 23: Whether its labels have replaced its map; the map that it would otherwise have; its labels since its last
//     refit; a hash of each labelled row's id, or 0 if its label was not late
//   - 24: Whether labels decided the shared map at its last row
//
// A key that would take over 990,000 bytes is stored with only its newer rows, which can happen from about 630 features.
//
// A population has its count of keys (1), the mean of their means and of their log deviations (2, 3), and the covariance
// of each (4, 5), which past 64 features is its diagonal.
package keyed
