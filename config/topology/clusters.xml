<!-- Four brokers in three clusters, with a loop. To start them all:
     runnel topology up config/topology/clusters.xml -->
<topology>
  <broker name="hub" cluster="eu" endpoint="tcp://127.0.0.1:7471"/>
  <broker name="home" cluster="eu/zurich" endpoint="tcp://127.0.0.1:7472"/>
  <broker name="lab" cluster="eu/zurich" endpoint="tcp://127.0.0.1:7473"/>
  <broker name="hub" cluster="us" endpoint="tcp://127.0.0.1:7474"/>

  <link from="home" to="eu/hub"/>
  <link from="lab" to="eu/hub"/>
  <link from="lab" to="home"/>
  <link from="us/hub" to="eu/hub"/>
</topology>
