package partitions

import (
	"context"
	"fmt"
	"strings"

	"github.com/caddis-go/caddis/internal/kafka"
)

// CheckStopped fails while a group has members.
func CheckStopped(ctx context.Context, admin *kafka.Admin, name string) error {
	group, err := Describe(ctx, admin, name)
	if err != nil || len(group.Members) == 0 {
		return err
	}
	var members []string
	for _, m := range group.Members {
		members = append(members, strings.TrimSpace(m.Instance+" on "+strings.TrimPrefix(m.Host, "/")))
	}
	return fmt.Errorf("%w: the group %q has the members %q; stop them all, or wait for the session timeout if they have crashed",
		kafka.ErrRunning, name, members)
}
