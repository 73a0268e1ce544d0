package main

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

// A connection is the flags that say how to reach the cluster.
type connection struct {
	flags   *pflag.FlagSet
	brokers []string

	tls                       bool
	ca, cert, key, serverName string

	mechanism, user, password, passwordFile string
	padded                                  bool // the password has white space around it
}

func (c *connection) declare(among *pflag.FlagSet) {
	f := pflag.NewFlagSet("connection", pflag.ContinueOnError)
	f.StringSliceVar(&c.brokers, "brokers", nil, "`addresses` of some brokers, as host:port with commas")
	f.BoolVar(&c.tls, "tls", false, "use TLS; the other --tls flags imply it")
	f.StringVar(&c.ca, "tls-ca", "", "`file` with the certificate authorities to trust instead of the system's")
	f.StringVar(&c.cert, "tls-cert", "", "PEM `file` with the client's certificate")
	f.StringVar(&c.key, "tls-key", "", "PEM `file` with the client's key, unless --tls-cert has it")
	f.StringVar(&c.serverName, "tls-server-name", "", "`name` in the brokers' certificates, if it is not their host's")
	f.StringVar(&c.mechanism, "sasl-mechanism", "", "`name`: plain (default), scram-sha-256, scram-sha-512, or oauthbearer with a token as password")
	f.StringVar(&c.user, "sasl-user", "", "`name` to log in with")
	f.StringVar(&c.password, "sasl-password", "", "the `password`; other users of this host can see it, but not the variable")
	f.StringVar(&c.passwordFile, "sasl-password-file", "", "`file` that holds the password")
	f.VisitAll(func(flag *pflag.Flag) { flag.Usage += " [$" + variableFor(flag.Name) + "]" })
	c.flags = f
	among.AddFlagSet(f)
}

func variableFor(flag string) string {
	return "CADDIS_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// resolve returns what a Kafka client needs. A flag wins over its variable.
func (c *connection) resolve(getenv func(string) string) (brokers []string, options []kgo.Opt, err error) {
	passwordByFlag := c.password != "" || c.passwordFile != ""
	c.flags.VisitAll(func(flag *pflag.Flag) {
		value := getenv(variableFor(flag.Name))
		if value == "" || flag.Changed || passwordByFlag && strings.HasPrefix(flag.Name, "sasl-password") {
			return
		}
		if flag.Value.Set(value) != nil {
			err = fmt.Errorf("%s is %s, which --%s does not take", variableFor(flag.Name), strconv.Quote(value), flag.Name)
		}
	})
	if err != nil {
		return nil, nil, err
	}
	if brokers = strings.Fields(strings.Join(c.brokers, " ")); len(brokers) == 0 {
		return nil, nil, errors.New("no --brokers or CADDIS_BROKERS; give at least one address, such as localhost:9092")
	}
	for _, broker := range brokers {
		if strings.Contains(broker, "@") { // which is not repeated, as it may hold a password
			return nil, nil, errors.New("an address in --brokers has a login; give only host:port, and the --sasl-* flags to log in")
		}
		if strings.Contains(broker, "://") {
			return nil, nil, fmt.Errorf("the address %q in --brokers has a scheme; give only host:port, and --tls for TLS", broker)
		}
	}
	if c.tls || cmp.Or(c.ca, c.cert, c.key, c.serverName) != "" {
		config, err := c.tlsConfig()
		if err != nil {
			return nil, nil, err
		}
		options = append(options, kgo.DialTLSConfig(config))
	}
	if cmp.Or(c.mechanism, c.user, c.password, c.passwordFile) != "" {
		login, err := c.login()
		if err != nil {
			return nil, nil, err
		}
		options = append(options, kgo.SASL(login))
	}
	return brokers, options, nil
}

func (c *connection) login() (_ sasl.Mechanism, err error) {
	password, mechanism := c.password, strings.ToLower(strings.ReplaceAll(cmp.Or(c.mechanism, "plain"), "_", "-"))
	switch {
	case c.password != "" && c.passwordFile != "":
		return nil, errors.New("there is both a SASL password and a file for it; give one")
	case c.passwordFile != "":
		if password, err = readPassword(c.passwordFile); err != nil {
			return nil, fmt.Errorf("--sasl-password-file: %w", err)
		}
	case c.password == "":
		return nil, errors.New("SASL needs a password; set CADDIS_SASL_PASSWORD, or give --sasl-password-file")
	}
	c.padded = strings.TrimSpace(password) != password
	if c.user == "" && mechanism != "oauthbearer" {
		return nil, errors.New("SASL needs a --sasl-user")
	}
	switch mechanism {
	case "plain":
		return plain.Auth{User: c.user, Pass: password}.AsMechanism(), nil
	case "scram-sha-256":
		return scram.Auth{User: c.user, Pass: password}.AsSha256Mechanism(), nil
	case "scram-sha-512":
		return scram.Auth{User: c.user, Pass: password}.AsSha512Mechanism(), nil
	case "oauthbearer":
		return oauth.Auth{Token: password}.AsMechanism(), nil
	}
	return nil, fmt.Errorf("the --sasl-mechanism %q is none of plain, scram-sha-256, scram-sha-512 and oauthbearer", c.mechanism)
}
