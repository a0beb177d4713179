// Package join gives late labels their rows. It is a broadcast join: a worker reads all of the labels
// topic, and looks each label up among the last committed rows of the source partitions that it owns.
//
// It reads the source with cursors of its own, so mapping does no work for it and never waits. It holds no row's values:
// an index says where an id is, and that message is fetched again. The window and the table are rebuilt from Kafka
// after a rebalance, between the offsets of a [state.Join], which also says which pairs have been dealt with.
package join
