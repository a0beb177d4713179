//go:build unix

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"time"
)

const (
	devicesPerPartition = 4
	// keySleep is short enough that keys sleep and wake all through a run.
	keySleep = 2 * time.Second
)

// giveDevice moves half of the messages by the offset of one of a partition's devices, and returns its key.
// The others get no key, and so the shared map, which the check can reproduce.
func (s *stream) giveDevice(partition int32, rows []row) []byte {
	device := s.rng.IntN(2 * devicesPerPartition)
	if device >= devicesPerPartition {
		return nil
	}
	key := fmt.Sprintf("device-%d-%d", partition, device)
	for i := range rows {
		if rows[i].x[device] += 2; !rows[i].bad() {
			s.keyRows[key]++
		}
	}
	return []byte(key)
}

// checkKeys requires each stored key to have learned as many rows as the stream, which has ended, sent for it.
func (t *trial) checkKeys(ctx context.Context) error {
	out, err := exec.CommandContext(ctx, t.binary, "model", "keys", "--json", "--limit", "0", "--brokers", strings.Join(t.cluster.brokers, ","), "--name", t.name).Output()
	var stored []struct {
		Key  string
		Rows int64
	}
	if err == nil {
		err = json.Unmarshal(out, &stored)
	}
	if err != nil {
		return fmt.Errorf("otstream model keys: %w", err)
	}
	learned := map[string]int64{}
	for _, k := range stored {
		learned[k.Key] = k.Rows
	}
	for key, sent := range t.stream.keyRows {
		if learned[key] != sent {
			return fmt.Errorf("key %s has learned %d rows, and sent %d", key, learned[key], sent)
		}
	}
	return nil
}
