package floatpages

import (
	"bufio"
	"errors"
	"hash/crc32"
	"io"
	"math"

	"github.com/apache/thrift/lib/go/thrift"
)

// noChecksum stands in a header for a page without one.
const noChecksum = math.MinInt

var errChecksum = errors.New("a page does not match its checksum, so the file is damaged")

// CheckPages compares the pages of a chunk, of any type, with their checksums. Writers give one to every page or
// to none, so it stops at the first without. Other damage is left for the chunk's reader to find.
func CheckPages(chunk io.Reader) error {
	in := bufio.NewReader(chunk)
	headers := thrift.NewTCompactProtocolConf(&thrift.StreamTransport{Reader: in}, &thrift.TConfiguration{MaxMessageSize: mostHeaderBytes})
	var buffer []byte
	for {
		h, err := readHeader(headers)
		if err != nil || h.checksum == noChecksum {
			return nil
		}
		if buffer == nil {
			buffer = make([]byte, 32<<10)
		}
		sum := crc32.NewIEEE()
		if _, err := io.CopyBuffer(sum, io.LimitReader(in, int64(h.storedBytes)), buffer); err != nil {
			return err
		}
		if sum.Sum32() != uint32(h.checksum) {
			return errChecksum
		}
	}
}
