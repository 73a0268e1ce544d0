package task

import (
	"fmt"
	"strconv"
)

// RescaleCure says how to move an app to a number of key groups, and its unread records with it. Zero is a number that only
// the user knows.
func RescaleCure(app string, keyGroups int) string {
	number := "N"
	if keyGroups > 0 {
		number = strconv.Itoa(keyGroups)
	}
	return fmt.Sprintf("stop the app, and run caddis savepoint create --app %s DIR and then "+
		"caddis savepoint restore --app %[1]s --key-groups %s DIR", app, number)
}
