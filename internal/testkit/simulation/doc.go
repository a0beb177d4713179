// Package simulation runs whole fleets on package protocol, with no broker, no
// clock and no shared learner, so that minutes of faults take milliseconds and a seed
// gives the same run every time.
//
// Workers carry out the protocol's actions against a model of Kafka, and each
// action takes some simulated time, in which anything else may happen. A run has
// a stretch of faults and then a calm. Throughout, it checks safety:
//
//   - no offset is committed before its output is published, and first outputs are in order;
//   - no message enters a summary or a guide twice, or is used after its memory was recycled;
//   - a worker that maps learns only what it has committed, and one that is to wait maps only with a model;
//   - stored keys are never ahead of the commit, and a key that maps has learned each of its earlier messages once.
//
// In the calm it checks progress:
//
//   - the rows that wait are mapped, with no further input;
//   - a trickle of rows is mapped, and brings a refit;
//   - a backlog is mapped with no partition giving up on the refitter, and none is reported as stalled;
//   - the stored keys come to hold every message once, also after compaction.
//
// To run many fleets, or to see all that happens in one:
//
//	go test ./internal/testkit/simulation -fleets 10000
//	go test ./internal/testkit/simulation -run Fleets -seed 4711 -v
package simulation
