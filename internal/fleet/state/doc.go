// Package state reads and writes what a fleet keeps in Kafka: the state topic,
// which every worker follows, and the models topic, which is read on demand.
//
// # The state topic, format 1
//
// A value is one line of JSON, a newline, and a payload that may be empty:
//
//	{"format":1,"rank":[0,0,1200],"body":{...}}\n<payload>
//
// Compaction keeps the last write of a key, which may come from a worker that
// was paused and has lost its partitions since. Readers therefore keep the
// value of highest rank, compared element by element, and the later of two
// equal ones. A key's owner rewrites the best value when a worse one lands.
//
//	key              writer           body        payload
//	all/summary/P    owner of P       Summary     the learner's summary
//	all/columns/P    owner of P       Columns
//	all/backlog/P    owner of P       Backlog
//	all/reference    refitter         Reference   the target sample
//	all/guide        refitter         Guide       the learners' guide
//	all/current      refitter         Current
//	all/grants       refitter         Grants
//	all/pin          an operator      Pin
//	all/reset        an operator      Reset
//	all/start        the first worker Start
//
// # The models topic
//
// The key is all/model/VERSION and the value is a model file.
//
// The prefix "all" names the devices that a key serves, which leaves room for a
// model per device.
package state
