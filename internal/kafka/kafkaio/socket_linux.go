//go:build !stdsockets

package kafkaio

import (
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"
)

// socket is a TCP connection whose reads and writes are not announced to Go's
// scheduler as calls that may block, which they never do. After each announced
// call that is long, or the first in a while, the runtime's monitor polls every
// 20 µs. On a virtual machine, avoiding that maps about a quarter more rows per
// CPU-second at 16 features. To measure it, build with the tag stdsockets and run
// bench/run.py builds --against that binary.
type socket struct {
	net.Conn
	raw syscall.RawConn
}

// mostTransfer keeps one call, which cannot be preempted, well under a millisecond.
const mostTransfer = 1 << 20

func newSocket(conn *net.TCPConn) (net.Conn, error) {
	raw, err := conn.SyscallConn()
	return &socket{conn, raw}, err
}

func (s *socket) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	n, err := s.transfer("read", s.raw.Read, syscall.SYS_READ, p)
	if n == 0 && err == nil {
		err = io.EOF
	}
	return n, err
}

func (s *socket) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		var n int
		n, err = s.transfer("write", s.raw.Write, syscall.SYS_WRITE, p[written:])
		written += n
	}
	return written, err
}

// transfer makes one call that moves bytes, once the socket is ready for it.
func (s *socket) transfer(name string, whenReady func(func(uintptr) bool) error, call uintptr, p []byte) (int, error) {
	var n uintptr
	var errno syscall.Errno
	err := whenReady(func(fd uintptr) bool {
		for errno = syscall.EINTR; errno == syscall.EINTR; {
			n, _, errno = syscall.RawSyscall(call, fd, uintptr(unsafe.Pointer(&p[0])), uintptr(min(len(p), mostTransfer)))
		}
		return errno != syscall.EAGAIN
	})
	if err == nil && errno != 0 {
		err = &net.OpError{Op: name, Net: "tcp", Source: s.LocalAddr(), Addr: s.RemoteAddr(), Err: os.NewSyscallError(name, errno)}
	}
	if err != nil {
		return 0, err
	}
	return int(n), nil
}
