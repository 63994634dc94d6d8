// The frame around the views: signing in, and getting from one to another.
import "./shell.css";
import { useEffect, useErrorBoundary, useState } from "preact/hooks";
import { EditorView } from "../editor/EditorView.jsx";
import { MeshesView } from "../meshes/MeshesView.jsx";
import { NetworkView } from "../network/NetworkView.jsx";
import { credentials, keepCredentials } from "../node/api.js";
import { useReport } from "../node/hooks.js";
import { SessionContext } from "../node/session.js";
import { SessionsView } from "../sessions/SessionsView.jsx";
import { SharingView } from "../sharing/SharingView.jsx";
import { TimeView } from "../topics/TimeView.jsx";
import { TopicsView } from "../topics/TopicsView.jsx";
import { Icon } from "../ui/Icon.jsx";
import { Dialog, Empty, Problem } from "../ui/parts.jsx";
import { useStore } from "../ui/store.js";
import { Connection } from "./Connection.jsx";
import { linkTo, useRoute } from "./route.js";
import { reasonFor, SignIn } from "./SignIn.jsx";
import { ThemeSwitch } from "./ThemeSwitch.jsx";

/** @typedef {import("../node/session.js").Session} Session */
/** @typedef {{name: import("../ui/Icon.jsx").IconName, title: string, View: import("preact").FunctionComponent, needs?: keyof Session["may"]}} Entry */

/** @type {Entry[]} */
const VIEWS = [
  { name: "network", title: "Network", View: NetworkView, needs: "inspect" },
  { name: "topics", title: "Topics", View: TopicsView },
  { name: "time", title: "Time", View: TimeView },
  { name: "meshes", title: "Meshes", View: MeshesView, needs: "inspect" },
  { name: "sessions", title: "Sessions", View: SessionsView, needs: "inspect" },
  { name: "editor", title: "Editor", View: EditorView, needs: "configure" },
  { name: "sharing", title: "Sharing", View: SharingView, needs: "manage" },
];

/** @param {{entry: Entry, session: Session, onSignIn: () => void}} properties */
function Guarded({ entry: { title, View, needs }, session, onSignIn }) {
  const [failure, retry] = useErrorBoundary(reportError);
  if (failure) {
    return (
      <Empty icon="alert" title="This view has failed">
        <Problem error={failure} />
        <button onClick={retry}>Try again</button>
      </Empty>
    );
  }
  if (!needs || session.may[needs]) return <View />;
  return (
    <Empty icon="user" title={`${title} is not open to you`}>
      <p>
        It is for the node's owner, and for roles that allow{" "}
        <code>{needs === "configure" ? needs : "manage"}</code>.
      </p>
      <button class="primary" onClick={onSignIn}>
        Sign in
      </button>
    </Empty>
  );
}

/** @param {{session: Session}} properties */
function Frame({ session }) {
  const { view } = useRoute();
  const [isSigningIn, setSigningIn] = useState(false);
  const entry = VIEWS.find(({ name }) => name === view) ?? VIEWS[session.may.inspect ? 0 : 1];
  const isAnonymous = session.kind === "anonymous";
  useEffect(
    () => void (document.title = `${entry.title} · ${session.node} · Runnel`),
    [entry, session.node],
  );
  return (
    <div class="console">
      <header class="brand">
        <img src="/console/icon.svg" alt="" />
        <strong>Runnel</strong>
        <small class="clipped muted">{session.node}</small>
      </header>
      <nav aria-label="Views">
        {VIEWS.map(({ name, title }) => (
          <a key={name} href={linkTo(name)} aria-current={name === entry.name ? "page" : undefined}>
            <Icon name={name} />
            {title}
          </a>
        ))}
      </nav>
      <main>
        <SessionContext.Provider value={session}>
          <Guarded
            key={entry.name}
            entry={entry}
            session={session}
            onSignIn={() => setSigningIn(true)}
          />
        </SessionContext.Provider>
      </main>
      <footer class="account">
        <button
          class="quiet"
          onClick={() => (isAnonymous ? setSigningIn(true) : keepCredentials(""))}
        >
          <Icon name="user" />
          <span class="clipped">
            {isAnonymous ? "Sign in" : "Sign out "}
            {!isAnonymous && <small class="clipped">{session.name}</small>}
          </span>
        </button>
        <ThemeSwitch />
      </footer>
      {isSigningIn && (
        <Dialog title="Sign in" onClose={() => setSigningIn(false)}>
          <SignIn onDone={() => setSigningIn(false)} />
        </Dialog>
      )}
    </div>
  );
}

export function Console() {
  const { value: session, error } = useReport("whoami");
  const isRefused = error?.status === 401;
  const sent = useStore(credentials); // By the time of the effect, the user may have signed in.
  const [lapse, setLapse] = useState("");

  // The owner's token ends with the node. An open node can still be watched without it.
  useEffect(() => {
    if (!isRefused || !sent) return;
    setLapse(`You were signed out: ${reasonFor(error, sent)}`);
    keepCredentials("");
  }, [isRefused, error, sent]);

  return (
    <>
      {session && !isRefused && <Frame session={session} />}
      {isRefused && (
        <main class="gate card">
          <img src="/console/icon.svg" alt="" />
          <h1>Sign in to Runnel</h1>
          <SignIn />
        </main>
      )}
      {!session && !isRefused && <Problem error={error} />}
      {lapse && !sent && (
        <p class="lapse" role="alert">
          {lapse}
          <button class="quiet" aria-label="Dismiss" onClick={() => setLapse("")}>
            <Icon name="close" />
          </button>
        </p>
      )}
      <Connection />
    </>
  );
}
