package kafkatest

import (
	"encoding/base64"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

// Expiring returns the listeners of scripts/kafka.sh that end a SASL session
// after ten seconds. It skips the test if there are none.
func Expiring(t testing.TB) []string {
	t.Helper()
	brokers := os.Getenv("OTSTREAM_TEST_EXPIRING_BROKERS")
	if brokers == "" {
		t.Skip("needs the variables that scripts/kafka.sh start prints")
	}
	return strings.Split(brokers, ",")
}

// Token returns an unsigned JWT for a user, which those listeners accept until it expires.
func Token(user string, life time.Duration) string {
	encode := base64.RawURLEncoding.EncodeToString
	claims := fmt.Appendf(nil, `{"sub":%q,"exp":%.3f}`, user, float64(time.Now().Add(life).UnixMilli())/1000)
	return encode([]byte(`{"alg":"none"}`)) + "." + encode(claims) + "."
}
