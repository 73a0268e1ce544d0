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
	if len(data) > maxCredentials {
		return nil, fmt.Errorf("%s has over %d MiB, so it is not the right file", path, maxCredentials>>20)
	}
	return data, err
}

// readText takes UTF-8, and what Windows saves with a byte order mark.
func readText(path string) ([]byte, error) {
	data, err := readFile(path)
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	return data, err
}

// readPassword takes a file's one line as it is, since a password may begin or end with a space.
func readPassword(path string) (string, error) {
	text, err := readText(path)
	if err != nil {
		return "", err
	}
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

// readPEM returns nil if the file is something else.
func readPEM(path string) ([]byte, error) {
	text, err := readText(path)
	if err != nil || !bytes.Contains(text, []byte("-----BEGIN ")) {
		return nil, err
	}
	return bytes.ReplaceAll(margins.ReplaceAll(text, []byte("\n")), []byte("----------"), []byte("-----\n-----")), nil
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
	text, err := readPEM(path)
	if err != nil || pool.AppendCertsFromPEM(text) {
		return pool, err
	}
	data, err := readFile(path)
	if err != nil {
		return nil, err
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
	cert, err := readPEM(certPath)
	if err != nil {
		return pair, err
	}
	key := cert
	if keyPath != certPath {
		key, err = readPEM(keyPath)
	}
	const notPEM = "%s is not PEM; convert a keystore with openssl pkcs12 -nodes -in FILE, or DER with openssl %s -inform der -in FILE"
	switch {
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
