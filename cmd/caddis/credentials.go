package main

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxCredentials is several times a bundle of all public certificate authorities.
const maxCredentials = 4 << 20

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxCredentials+1))
	switch {
	case err != nil:
		return nil, err
	case len(data) == 0:
		return nil, fmt.Errorf("%s is empty", path)
	case len(data) > maxCredentials:
		return nil, fmt.Errorf("%s has over %d MiB, so it is not the right file", path, maxCredentials>>20)
	}
	return data, nil
}

// asText takes UTF-8, and what Windows saves with a byte order mark.
func asText(data []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // its decoders replace what is broken
	return text
}

// readPassword takes a file's one line as it is, since a password may begin or end with a space.
func readPassword(path string) (string, error) {
	data, err := readFile(path)
	if err != nil {
		return "", err
	}
	text := asText(data)
	var lines []string
	for _, line := range strings.FieldsFunc(string(text), func(r rune) bool { return r == '\r' || r == '\n' }) {
		if strings.TrimSpace(line) != "" {
			lines = append(lines, line)
		}
	}
	switch {
	case bytes.IndexByte(text, 0) >= 0:
		return "", fmt.Errorf("%s is not text; save it as UTF-8", path)
	case len(lines) != 1:
		return "", fmt.Errorf("%s has %d lines of text; it must hold the password and nothing else", path, len(lines))
	}
	return lines[0], nil
}

// margins are what editors, YAML and files joined without a last newline leave around the lines of PEM.
var margins = regexp.MustCompile(`[ \t]*[\r\n\x{feff}]+\s*|^\s+`)

// asPEM returns nil if the data is something else.
func asPEM(data []byte) []byte {
	text := asText(data)
	if !bytes.Contains(text, []byte("-----BEGIN ")) {
		return nil
	}
	return bytes.ReplaceAll(margins.ReplaceAll(text, []byte("\n")), []byte("----------"), []byte("-----\n-----"))
}

func (c *connection) tlsConfig() (config *tls.Config, err error) {
	config = &tls.Config{MinVersion: tls.VersionTLS12, ServerName: c.serverName}
	if c.ca != "" {
		if config.RootCAs, err = readAuthorities(c.ca); err != nil {
			return nil, fmt.Errorf("--tls-ca: %w", err)
		}
	}
	if c.cert == "" && c.key != "" {
		return nil, errors.New("--tls-key needs a --tls-cert")
	}
	if c.cert != "" {
		pair, err := readKeyPair(c.cert, cmp.Or(c.key, c.cert))
		if err != nil {
			return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func readAuthorities(path string) (*x509.CertPool, error) {
	pool := x509.NewCertPool()
	data, err := readFile(path)
	if err != nil || pool.AppendCertsFromPEM(asPEM(data)) {
		return pool, err
	}
	certificates, _ := x509.ParseCertificates(data)
	if len(certificates) == 0 {
		return nil, fmt.Errorf("%s has no certificate in PEM or DER; export those of a Java truststore with keytool -list -rfc -keystore FILE", path)
	}
	for _, certificate := range certificates {
		pool.AddCert(certificate)
	}
	return pool, nil
}

func readKeyPair(certPath, keyPath string) (pair tls.Certificate, err error) {
	cert, err := readFile(certPath)
	if err != nil {
		return pair, err
	}
	key := cert
	if keyPath != certPath {
		key, err = readFile(keyPath)
	}
	const notPEM = "%s is not PEM; convert a keystore with openssl pkcs12 -nodes -in FILE, or DER with openssl %s -inform der -in FILE"
	switch cert, key = asPEM(cert), asPEM(key); {
	case err != nil:
		return pair, err
	case cert == nil:
		return pair, fmt.Errorf(notPEM, certPath, "x509")
	case key == nil:
		return pair, fmt.Errorf(notPEM, keyPath, "pkey")
	case bytes.Contains(key, []byte("ENCRYPTED PRIVATE KEY")) || bytes.Contains(key, []byte("Proc-Type: 4,ENCRYPTED")):
		return pair, fmt.Errorf("the key in %s is encrypted; in bash, give --tls-key <(openssl pkey -in FILE)", keyPath)
	case !bytes.Contains(key, []byte("PRIVATE KEY-----")):
		return pair, fmt.Errorf("%s has no private key; give the file that has it with --tls-key", keyPath)
	}
	return tls.X509KeyPair(cert, key)
}
