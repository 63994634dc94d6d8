<runnel>
  <broker name="edge" listen="ipc://edge.socket" data="edge-data">
    <link to="ipc://hub.socket"/>
  </broker>
  <mesh name="sensors">
    <alpha kind="system" every="1s" out="readings"/>
    <omega kind="publish" topic="sensors/{{host}}" in="readings"/>
  </mesh>
</runnel>
