package broker

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// kfake takes a partition's end from its segment files, so one that retention has emptied would
// start again from offset 0, behind every group's commit. As in Kafka, it gets an empty segment,
// named for its end. That is the file to which kfake appends the next batch.

const segmentSuffix = ".dat"

// markEmptied gives each emptied partition its empty segment.
func (b *Broker) markEmptied() error {
	folders, err := os.ReadDir(filepath.Join(b.dir, live))
	if err != nil {
		return err
	}
	for _, folder := range folders {
		dash := strings.LastIndex(folder.Name(), "-") // TOPIC-PARTITION
		partition, err := strconv.ParseInt(folder.Name()[dash+1:], 10, 32)
		if dash < 0 || err != nil {
			continue
		}
		info := b.cluster.PartitionInfo(folder.Name()[:dash], int32(partition))
		if info == nil || info.LogStartOffset < info.HighWatermark {
			continue
		}
		segment, err := os.OpenFile(filepath.Join(b.dir, live, folder.Name(), fmt.Sprint(info.HighWatermark, segmentSuffix)), os.O_CREATE|os.O_WRONLY, 0o600)
		if err != nil {
			return err
		}
		segment.Close()
	}
	return nil
}

// resumeEmptied writes, for each partition that has only empty segments, the snapshot from which kfake takes its end.
func resumeEmptied(dir string) error {
	folders, _ := os.ReadDir(filepath.Join(dir, live)) // a new folder has none, and kfake reports any other fault
	for _, folder := range folders {
		path := filepath.Join(dir, live, folder.Name())
		bases, bytes := segmentsIn(path)
		if len(bases) == 0 || bytes > 0 {
			continue
		}
		var segments []string
		for _, base := range bases {
			segments = append(segments, fmt.Sprintf(`{"base_offset":%d}`, base))
		}
		snapshot := fmt.Sprintf(`{"version":1,"high_watermark":%[1]d,"log_start_offset":%[1]d,"segments":[%s]}`, bases[len(bases)-1], strings.Join(segments, ","))
		if err := os.WriteFile(filepath.Join(path, "snapshot.json"), []byte(snapshot), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// segmentsIn returns the first offsets of a partition's segments in order, and their total size.
func segmentsIn(folder string) (bases []int64, bytes int64) {
	files, _ := os.ReadDir(folder)
	for _, file := range files {
		base, err := strconv.ParseInt(strings.TrimSuffix(file.Name(), segmentSuffix), 10, 64)
		if err != nil {
			continue
		}
		info, err := file.Info()
		if err != nil {
			return nil, 0
		}
		bases, bytes = append(bases, base), bytes+info.Size()
	}
	slices.Sort(bases)
	return bases, bytes
}
