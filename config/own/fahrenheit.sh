#!/bin/sh
# Reads a line of JSON, and prints one. Any language will do, if it flushes each line.
while read -r celsius; do
    echo "{\"celsius\":$celsius,\"fahrenheit\":$((celsius * 9 / 5 + 32))}"
done
