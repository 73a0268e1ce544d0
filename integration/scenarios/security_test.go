package scenarios

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/caddis-go/caddis/integration/internal/cluster"
	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/state/codec"
)

// A permission is one operation on one of an app's resources.
type permission struct {
	resource  string
	operation kadm.ACLOperation
}

// leastPermissions are all that an app needs, with the word for each in errors.
var leastPermissions = map[permission]string{
	{"input", kadm.OpRead}:                 "Read",
	{"output", kadm.OpWrite}:               "Write",
	{"output", kadm.OpDescribeConfigs}:     "DescribeConfigs",
	{"own topics", kadm.OpCreate}:          "Create",
	{"own topics", kadm.OpRead}:            "Read",
	{"own topics", kadm.OpWrite}:           "Write",
	{"own topics", kadm.OpDescribeConfigs}: "DescribeConfigs",
	{"group", kadm.OpRead}:                 "Read",
	{"transactions", kadm.OpWrite}:         "Write",
}

// resource returns the ACLs' name for a resource, and what errors call it.
func (j *job) resource(kind string) (acls *kadm.ACLBuilder, name string) {
	acls = kadm.NewACLs().ResourcePatternType(kadm.ACLPatternLiteral)
	switch kind {
	case "input":
		return acls.Topics(j.in), j.in
	case "output":
		return acls.Topics(j.out), j.out
	case "group":
		return acls.Groups(j.name), fmt.Sprintf("group %q", j.name)
	case "own topics":
		return acls.Topics(j.name + "-").ResourcePatternType(kadm.ACLPatternPrefixed), j.changelog
	default:
		return acls.TransactionalIDs(j.name + "-caddis-").ResourcePatternType(kadm.ACLPatternPrefixed), j.name + "-caddis-"
	}
}

func (j *job) grant(p permission) {
	j.Helper()
	acls, _ := j.resource(p.resource)
	j.kafka.Grant(j.T, acls.Operations(p.operation))
}

// grantAllBut makes the app log in as an ordinary user.
func (j *job) grantAllBut(denied permission) {
	j.Helper()
	j.config.Kafka = j.kafka.UserOpts()
	for p := range leastPermissions {
		if p != denied {
			j.grant(p)
		}
	}
}

func TestSecuredCluster(t *testing.T) {
	t.Parallel()
	c := cluster.Private(t, cluster.Options{TLS: true, SASL: true})
	run := func(name string, test func(*job)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newJobOn(t, c, c.Name(t, "app")))
		})
	}

	run("TLS and SASL work with the least permissions", func(j *job) {
		j.grantAllBut(permission{})
		j.warmUp()
		j.loseDisk()
		j.start().finish()
	})

	run("the least permissions abort a former owner's transaction", func(j *job) {
		j.grantAllBut(permission{})
		j.warmUp()
		former := c.Client(j.T, kgo.TransactionalID(j.name+"-caddis-former"), kgo.TransactionTimeout(2*cluster.Patience))
		j.must(former.BeginTransaction())
		j.must(former.ProduceSync(j.Context(), &kgo.Record{Topic: j.changelog, Key: []byte("never committed")}).FirstErr())
		j.start().finish()
	})

	run("a shuffle needs Delete to be trimmed, and nothing else", func(j *job) {
		j.grantAllBut(permission{})
		j.config.SessionTimeout = 1500 * time.Millisecond
		j.graph = processor.NewGraph(j.name)
		processor.From(j.graph, texts(j.in)).Shuffle("all", codec.String).To(texts(j.out))
		j.produce(text("key", "value"))
		j.expect("key", "value")
		i := j.start()
		i.awaitOutput()
		i.Await(func() error {
			if !strings.Contains(i.Output.String(), "needs Delete") {
				return errors.New("the log does not ask for the permission")
			}
			return nil
		})
		j.grant(permission{"own topics", kadm.OpDelete})
		i.Await(func() error {
			if len(c.ReadStable(j.T, j.name+"-shuffle-all")) > 0 {
				return errors.New("the shuffle topic is not trimmed")
			}
			return nil
		})
	})

	for denied, word := range leastPermissions {
		run(fmt.Sprintf("%s on %s is denied", word, denied.resource), func(j *job) {
			j.grantAllBut(denied)
			j.feed()
			_, name := j.resource(denied.resource)
			j.start().stops("AUTHORIZATION_FAILED", name, "grant this user", word)
			j.grant(denied)
			j.start().finish()
		})
	}

	// These two let the app see a topic, so that it gets further before it is refused.
	for _, denied := range []permission{{"input", kadm.OpRead}, {"transactions", kadm.OpWrite}} {
		run("only Describe on "+denied.resource+" is granted", func(j *job) {
			j.grantAllBut(denied)
			j.grant(permission{denied.resource, kadm.OpDescribe})
			j.feed()
			_, name := j.resource(denied.resource)
			j.start().stops("AUTHORIZATION_FAILED", name, "grant this user")
		})
	}

	trust := kgo.DialTLSConfig(c.TLS)
	login := func(password string) kgo.Opt {
		return kgo.SASL(plain.Auth{User: cluster.User, Pass: password}.AsMechanism())
	}
	for name, mistake := range map[string]struct {
		options     []kgo.Opt
		cause, cure string
	}{
		"TLS is missing": {[]kgo.Opt{login(cluster.Password)}, "cannot reach Kafka", "kgo.DialTLSConfig"},
		"the certificate is not trusted": {
			[]kgo.Opt{kgo.DialTLSConfig(&tls.Config{RootCAs: x509.NewCertPool()}), login(cluster.Password)},
			"unknown authority", "the cluster's certificate authority",
		},
		"SASL is missing": {[]kgo.Opt{trust}, "cannot reach Kafka", "kgo.SASL"},
		"the mechanism is wrong": {
			[]kgo.Opt{trust, kgo.SASL(scram.Auth{User: cluster.User, Pass: cluster.Password}.AsSha256Mechanism())},
			"UNSUPPORTED_SASL_MECHANISM", "a mechanism that the broker has enabled",
		},
	} {
		run(name, func(j *job) {
			j.config.Kafka = mistake.options
			j.start().stops(mistake.cause, mistake.cure)
		})
	}
	run("the password is wrong", func(j *job) {
		j.config.Kafka = []kgo.Opt{trust, login("wrong")}
		if err := j.start().stops("check the credentials").Wait(); !errors.Is(err, kerr.SaslAuthenticationFailed) {
			j.Error("the error does not wrap the broker's")
		}
	})
}
