// What the bearer of a share sees: one channel or pattern, and nothing of the console.
import "../topics/events.css";
import "./shared.css";
import { useEffect, useMemo } from "preact/hooks";
import { isEvent } from "../node/event.js";
import { useReport } from "../node/hooks.js";
import { useStream } from "../node/stream.js";
import { ThemeSwitch } from "../shell/ThemeSwitch.jsx";
import { EventList } from "../topics/EventList.jsx";
import { formatCount } from "../ui/format.js";
import { Card, Empty, Problem } from "../ui/parts.jsx";
import { canChart, Chart } from "../viewers/Chart.jsx";
import { Images, isImage } from "../viewers/Images.jsx";
import { canMap, TrackMap } from "../viewers/TrackMap.jsx";
import { Latest } from "./Latest.jsx";

/** @typedef {import("../node/stream.js").Stream} Stream */

const BADGES = {
  live: ["good", "Live"],
  connecting: ["warn", "Connecting…"],
  refused: ["bad", "Closed"],
};

/** @param {import("../node/event.js").StreamEvent[]} events */
function hasLine(events) {
  const topics = events.filter(canChart).map(({ topic }) => topic);
  return new Set(topics).size < topics.length;
}

/** @param {{pattern: string, stream: Stream}} properties */
function Contents({ pattern, stream: { entries, skipped } }) {
  const events = useMemo(() => entries.filter(isEvent), [entries]);
  const others = useMemo(() => events.filter((event) => !canMap(event)), [events]);
  const isNamed = /[+#]/.test(pattern);
  return (
    <>
      {events.some(isImage) && (
        <div class="card">
          <Images events={events} />
        </div>
      )}
      {events.length > others.length && (
        <div class="card">
          <TrackMap events={events} />
        </div>
      )}
      <Latest events={events} isNamed={isNamed} />
      {hasLine(others) && (
        <div class="card">
          <Chart events={others} />
        </div>
      )}
      <Card
        title="Events"
        class="shared-events"
        actions={skipped > 0 && <span class="badge warn">{formatCount(skipped)} skipped</span>}
      >
        <EventList entries={entries} isNamed={isNamed} />
      </Card>
    </>
  );
}

/** @param {{pattern: string, stream: Stream}} properties */
function Body({ pattern, stream }) {
  const { state, entries, error } = stream;
  if (state === "refused") {
    return (
      <Empty icon="sharing" title="This link does not work">
        <Problem error={error} />
      </Empty>
    );
  }
  return (
    <>
      <Problem error={error} />
      {entries.length > 0 ? (
        <Contents pattern={pattern} stream={stream} />
      ) : (
        state === "live" && (
          <Empty icon="topics" title="Nothing yet">
            <p>Keep this page open, and the next event will appear here.</p>
          </Empty>
        )
      )}
    </>
  );
}

/** @param {{pattern: string, where?: string}} properties */
export function SharedPage({ pattern, where }) {
  const stream = useStream(pattern, { where });
  /** @type {{value?: {channels: {channel: string, description?: string, filtered: boolean}[]}}} */
  const { value: directory } = useReport("directory", {}, 600_000);
  const { description, filtered } =
    directory?.channels.find(({ channel }) => channel === pattern) ?? {};
  const title = description ?? pattern;
  useEffect(() => void (document.title = `${title} · Runnel`), [title]);
  const [tone, word] = BADGES[stream.state];
  return (
    <div class="shared">
      <header>
        <img src="/console/icon.svg" alt="Runnel" />
        <div>
          <h1>{title}</h1>
          {description && <p class="muted">{pattern}</p>}
          {where && <p class="mono muted">where {where}</p>}
        </div>
        <span class={`badge ${tone}`} role="status">
          {word}
        </span>
        <ThemeSwitch />
      </header>
      <main>
        {filtered && stream.state !== "refused" && (
          <p class="muted">
            Its owner filters this channel, so values may be approximate or left out.
          </p>
        )}
        <Body pattern={pattern} stream={stream} />
      </main>
    </div>
  );
}
