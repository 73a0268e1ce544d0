package main

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"golang.org/x/text/encoding/unicode"

	"github.com/caddis-go/caddis/internal/kafka"
)

func (w *world) file(content string) string {
	path := filepath.Join(w.TempDir(), "file")
	w.must(os.WriteFile(path, []byte(content), 0o600))
	return path
}

// asSaved are the ways in which a text comes to lie on disk.
var asSaved = map[string]func(string) string{
	"as it is":        func(s string) string { return s },
	"no last newline": strings.TrimSpace,
	"blank lines":     func(s string) string { return "\n" + s + "\n\n" },
	"Windows":         func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") },
	"PowerShell's out": func(s string) string {
		s, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
		return s
	},
}

func TestSASL(t *testing.T) {
	const password = "pa ss,wörd"
	w := newWorld(t, kfake.EnableSASL(), kfake.Superuser("PLAIN", "ann", password), kfake.Superuser("SCRAM-SHA-512", "bob", "secret"))
	w.env["CADDIS_SASL_PASSWORD"] = "secret"
	w.caddis("status", "--sasl-user", "bob", "--sasl-mechanism", "SCRAM-SHA-512").exits(exitDone)
	w.caddis("status", "--sasl-user", "ann", "--sasl-password", password).exits(exitDone)
	for _, save := range asSaved {
		w.caddis("status", "--sasl-user", "ann", "--sasl-password-file", w.file(save(password+"\n"))).exits(exitDone)
	}
	w.caddis("status", "--sasl-user", "ann", "--sasl-password-file", w.file("ann\n"+password)).exits(exitUsage, "2 lines")
	w.caddis("status", "--sasl-user", "ann", "--sasl-mechanism", "gssapi").exits(exitUsage, "none of plain")
	w.caddis("status", "--sasl-user", "ann", "--sasl-password-file", w.file("")).exits(exitUsage, "is empty")
	w.caddis("status", "--sasl-user", "ann", "--sasl-password-file", w.file(password+" \n"), "--timeout", "200ms").exits(exitFailed, "white space")
	w.caddis("status").exits(exitUsage, "--sasl-user")
	if got := w.caddis("status", "--help").exits(exitDone, "CADDIS_SASL_PASSWORD"); strings.Contains(got.out, "secret") {
		t.Error("the help shows the password")
	}
}

func TestTLS(t *testing.T) {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{
		NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	pkcs8, _ := x509.MarshalPKCS8PrivateKey(private)
	cert, key := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: pkcs8}))
	clients := x509.NewCertPool()
	clients.AppendCertsFromPEM([]byte(cert))
	w := newWorld(t, kfake.TLS(&tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}, ClientCAs: clients, ClientAuth: tls.RequireAndVerifyClientCert,
	}))

	for _, save := range asSaved {
		w.caddis("status", "--tls-ca", w.file(save(cert)), "--tls-cert", w.file(save(cert)), "--tls-key", w.file(save(key))).exits(exitDone)
	}
	indented := "Bag Attributes\n  " + strings.ReplaceAll(cert, "\n", " \n  ")
	w.caddis("status", "--tls-ca", w.file(indented), "--tls-cert", w.file(strings.TrimSpace(key)+cert)).exits(exitDone)
	w.caddis("status", "--tls-ca", w.file(string(der)), "--tls-cert", w.file(cert+key)).exits(exitDone)

	w.caddis("status", "--tls").exits(exitFailed, "--tls-ca")
	w.caddis("status", "--tls-ca", w.file(cert), "--tls-server-name", "other").exits(exitFailed, "--tls-server-name")
	w.caddis("status", "--tls-ca", w.file("\xfe\xed\xfe\xed")).exits(exitUsage, "keytool")
	w.caddis("status", "--tls-cert", w.file(cert)).exits(exitUsage, "no private key")
	w.caddis("status", "--tls-cert", w.file(cert), "--tls-key", w.file(strings.ReplaceAll(key, "PRIVATE", "ENCRYPTED PRIVATE"))).exits(exitUsage, "encrypted")
	w.caddis("status", "--tls-cert", w.file(string(der))).exits(exitUsage, "not PEM")
}

func TestCuresNameFlags(t *testing.T) {
	w := newWorld(t, kfake.EnableSASL(), kfake.Superuser("PLAIN", "ann", "secret"))
	messages := []string{w.caddis("status", "--timeout", "1s").exits(exitFailed, "--timeout").err}
	w.fake.Close()
	messages = append(messages, w.caddis("status", "--timeout", "200ms").exits(exitFailed, "check --brokers").err)
	messages = append(messages, w.caddis("status", "--brokers", "localhost:port").exits(exitFailed).err)
	for _, refusal := range []error{kerr.SaslAuthenticationFailed, kerr.UnsupportedSaslMechanism, kerr.IllegalSaslState} {
		messages = append(messages, inFlags.Replace(kafka.Fatal(refusal).Error()))
	}
	for _, message := range messages {
		if strings.Contains(message, "Config.") || strings.Contains(message, "kgo.") || !strings.Contains(message, " --") {
			t.Errorf("this is for programmers: %s", message)
		}
	}
}

func TestUsage(t *testing.T) {
	w := &world{T: t}
	w.caddis().exits(exitDone, "savepoint")
	if got := w.caddis("status", "--brokers", "sasl://ann:secret@localhost:19092").exits(exitUsage, "has a login"); strings.Contains(got.err, "secret") {
		t.Error("the error shows the password")
	}
	for line, want := range map[string]string{
		"stauts":                                `did you mean "status"`,
		"state dupm":                            `did you mean "dump"`,
		"status --borkers x":                    "unknown flag",
		"status":                                "no --brokers",
		"status --brokers SSL://localhost:9093": "scheme",
		"reset":                                 "no --app",
		"delete shop":                           `"shop"`,
		"skip --app a --topic in --offset 1":    "--partition",
		"skip --app a --lost --offset 1":        "--lost takes no",
		"state get --app a op":                  "between 2 and 3",
	} {
		w.caddis(strings.Fields(line)...).exits(exitUsage, want, "--help")
	}
}
