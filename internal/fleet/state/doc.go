// Package state defines what a fleet keeps in its state topic, and reads a run of
// such records into a [View]. It does no I/O: package cluster follows the topic.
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
// all/reset, all/restarts and all/source have no rank in the envelope, and are
// compared by their bodies.
//
//	key              writer           body        payload
//	all/summary/P    owner of P       Summary     the learner's summary
//	all/columns/P    owner of P       Columns
//	all/backlog/P    owner of P       Backlog
//	all/join/P       owner of P       Join
//	all/position/P/T/G owner of P     Position    (for topic T and group G)
//	all/reference    refitter         Reference   the target sample
//	all/guide        refitter         Guide       the learners' guide
//	all/current      refitter         Current
//	all/grants       refitter         Grants
//	all/catalogue    refitter         Catalogue
//	all/change       any owner        Change
//	all/report/...   any worker       Report      see package status
//	all/pin          an operator      Pin
//	all/reset        an operator      Reset
//	all/restarts     an operator      Restarts
//	all/start        the first worker Start
//	all/start/T/G    the first worker Start       (for topic T and group G)
//	all/source       the first worker Source
//
// Readers ignore keys and fields that they do not know, so a release may add both
// while older workers share its fleet.
//
// The prefix "all" says that a value holds for the whole stream. What holds for
// one device in it has a topic of its own: see package changelog.
package state
